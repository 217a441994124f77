"""What a batch is made of: a dialogue, or a stretch of a long one, with the turns that the decoder trains on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from camvr.data import Dialogue, Turn
from camvr.dialogue.answer_loss import is_distilled
from camvr.dialogue.script import teaches_focus


@dataclass(frozen=True)
class Sample:
    dialogue: Dialogue
    supervised: Sequence[bool]  # for each turn
    random_crop: bool = False
    whole: "Sample | None" = None  # that of which this is a stretch

    def supervised_turns(self) -> list[Turn]:
        return [turn for turn, is_picked in zip(self.dialogue.turns, self.supervised, strict=True) if is_picked]

    def focus_turns(self) -> int:
        """How many teach the focus alone."""
        turns = zip(self.dialogue.turns, self.supervised, strict=True)
        return sum(teaches_focus(turn) and not is_picked for turn, is_picked in turns)

    def decodes_an_image(self) -> bool:
        last = max((index for index, is_picked in enumerate(self.supervised) if is_picked), default=0)
        seen = [self.dialogue.turns[place] for place in self.dialogue.earlier(last)]
        return any(turn.images for turn in (*seen, *self.supervised_turns()))


def pick_turns(dialogue: Dialogue, independent_share: float, seed: int) -> list[bool]:
    """Probes and turns with `depends_on` or `distill` are always decoded, and `independent_share` of the others."""
    # Drawn from the id, not from a running generator, so that a resumed run makes the same choice.
    rng = Random(f"{seed}/{dialogue.id}")
    answered = [bool(turn.answers) for turn in dialogue.turns]
    always = [is_distilled(turn) or bool(turn.depends_on) or turn.probe for turn in dialogue.turns]
    chosen = [is_sure or rng.random() < independent_share for is_sure in always]
    picks = [has_answer and is_chosen for has_answer, is_chosen in zip(answered, chosen, strict=True)]
    return picks if any(picks) or not independent_share else answered


def _silent(turn: Turn) -> Turn:
    """So that it does not teach the focus again in every later stretch. Nothing reads a probe's answer there."""
    return replace(turn, extra={}, answers=("-",) if turn.probe else turn.answers)


def stretches(whole: Sample, turns: int | None) -> list[Sample]:
    """One sample for each run of that many turns. Those before it are only written to the memory, which is cheap."""
    length = len(whole.supervised)
    if turns is None or length <= turns:
        return [whole]
    samples = []
    for start in range(0, length, turns):
        before = [_silent(turn) if teaches_focus(turn) else turn for turn in whole.dialogue.turns[:start]]
        dialogue = replace(whole.dialogue, turns=[*before, *whole.dialogue.turns[start : start + turns]])
        picks = [False] * start + list(whole.supervised[start : start + turns])
        if any(picks) or any(map(teaches_focus, dialogue.turns[start:])):
            samples.append(replace(whole, dialogue=dialogue, supervised=picks, whole=whole))
    return samples


def collate(samples: Sequence[Sample]) -> dict[str, Any]:
    return {"samples": list(samples)}
