"""One answered turn, and the focus maps that a report shows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from camvr.data import Dialogue, Prediction
from camvr.metrics.runs import focus_file
from camvr.plumbing.tensors import write_tensors


class Answered(NamedTuple):
    index_in_data: int
    prediction: Prediction
    focus: Tensor | None = None


class Reached(NamedTuple):
    """What the decoder got of the past."""

    tokens: int
    shares: Mapping[int, float] | None  # by a turn's place from 0, the share of its tokens; None if it cannot be told
    views: Sequence[int] = ()  # the places of the turns whose pictures it got


def prediction_for(
    dialogue: Dialogue,
    step: int,
    text: str = "",
    *,
    ranks: Sequence[int] = (),
    failure: str | None = None,
    reached: Reached | None = None,
) -> Prediction:
    turn, shares = dialogue.turns[step], reached.shares if reached else None
    seen = (dialogue.turns[place].images for place in reversed([*dialogue.earlier(step), step]))
    in_view = next(filter(None, seen), ())
    needed = [number - 1 for number in turn.depends_on if dialogue.turns[number - 1].images]
    return Prediction(
        dialogue_id=dialogue.id,
        turn=step + 1,
        question=turn.question,
        prediction=text,
        references=turn.answers,
        caption=dialogue.caption,
        image=tuple(map(str, in_view)),
        # VisDial's candidates are for ranking. They overlap ("yes", "yes it is"), so naming one excludes no other.
        choices=() if "round_id" in turn.extra else turn.choices,
        depends_on=turn.depends_on,
        kind=turn.kind,
        instruction_id=turn.instruction_id,
        ranks=ranks,
        reply_failure=failure,
        evidence_pictures=tuple(float(place in reached.views) for place in needed) if reached else (),
        past_tokens=reached.tokens if reached else None,
        evidence_shares=() if shares is None else tuple(shares.get(number - 1, 0.0) for number in turn.depends_on),
    )


def save_focus(folder: Path, answered: Iterable[Answered]) -> None:
    """Keep the sample dialogues' focus maps by turn, where `Results.focus` finds them again."""
    maps: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for index, prediction, focus in answered:
        if focus is not None:
            maps[index][str(prediction.turn)] = focus.float()
    for index, by_turn in maps.items():
        write_tensors(focus_file(folder, index), by_turn)
