"""One answered turn."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from camvr.data import Dialogue, Prediction


class Answered(NamedTuple):
    index_in_data: int
    prediction: Prediction
    focus: Tensor | None = None


def prediction_for(dialogue: Dialogue, step: int, text: str = "", ranks: Sequence[int] = ()) -> Prediction:
    turn = dialogue.turns[step]
    in_view = next((earlier.images for earlier in reversed(dialogue.turns[: step + 1]) if earlier.images), ())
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
    )
