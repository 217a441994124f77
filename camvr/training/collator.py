"""Gathers dialogues into a batch, and decides which of their turns the decoder trains on."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from camvr.data import Dialogue


@dataclass(frozen=True)
class DialogueCollator:
    """Turns with `depends_on` are always decoded, and the others with probability `independent_turn_share`."""

    independent_turn_share: float = 1.0
    seed: int = 0

    def supervised(self, dialogue: Dialogue) -> list[bool]:
        # Drawn from the id, not from a running generator, so that a resumed run makes the same choice.
        rng = Random(f"{self.seed}/{dialogue.id}")
        answered = [bool(turn.answers) for turn in dialogue.turns]
        chosen = [bool(turn.depends_on) or rng.random() < self.independent_turn_share for turn in dialogue.turns]
        picks = [has_answer and is_chosen for has_answer, is_chosen in zip(answered, chosen, strict=True)]
        return picks if any(picks) else answered

    def __call__(self, dialogues: Sequence[Dialogue]) -> dict[str, Any]:
        return {"dialogues": list(dialogues), "supervised": [self.supervised(dialogue) for dialogue in dialogues]}
