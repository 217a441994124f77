"""A batch of whole dialogues, and the state in which each of its decoded turns is asked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from PIL import Image
from torch import Tensor

from camvr.backbones import Exchange
from camvr.data import Dialogue, Turn, load_image
from camvr.dialogue.slots import Memory
from camvr.dialogue.state import DialogueState
from camvr.dialogue.turn import Steps


class Place(NamedTuple):
    dialogue: Dialogue
    step: int

    @property
    def turn(self) -> Turn:
        return self.dialogue.turns[self.step]

    @property
    def question(self) -> str:
        return self.dialogue.user_text(self.step)


@dataclass
class Script:
    dialogues: Sequence[Dialogue]
    decoded: list[list[int]]  # for each dialogue, the steps that go through the decoder
    pictures: list[Image.Image] = field(default_factory=list)
    brought: dict[tuple[int, int], slice] = field(default_factory=dict)  # of those, by dialogue and step

    @classmethod
    def of(cls, dialogues: Sequence[Dialogue], supervised: Sequence[Sequence[bool]] | None) -> "Script":
        decoded = [
            [step for step, turn in enumerate(one.turns) if turn.answers and (not supervised or supervised[row][step])]
            for row, one in enumerate(dialogues)
        ]
        script = cls(dialogues, decoded)
        for row, steps in enumerate(decoded):
            for step, turn in enumerate(dialogues[row].turns[: max(steps, default=-1) + 1]):
                if turn.images and (step in steps or not turn.probe):
                    script.brought[row, step] = slice(len(script.pictures), len(script.pictures) + len(turn.images))
                    script.pictures += map(load_image, turn.images)
        return script

    @property
    def places(self) -> list[Place]:
        return [Place(one, step) for one, steps in zip(self.dialogues, self.decoded, strict=True) for step in steps]

    def states(
        self, steps: Steps, grids: Sequence[Tensor], detach_every: int | None = None
    ) -> Iterator[tuple[DialogueState, list[Place]]]:
        """In the order of `places`. Probes in a row share a state, and turns that are only written are so together."""
        for row, dialogue in enumerate(self.dialogues):
            state, decoded = replace(steps.start(""), system=dialogue.system), set(self.decoded[row])
            unwritten, asked = list[Exchange](), list[Place]()
            for step, turn in enumerate(dialogue.turns[: max(decoded, default=-1) + 1]):
                own, is_cut = self.brought.get((row, step)), bool(detach_every) and step % (detach_every or 1) == 0
                if asked and (unwritten or own or is_cut):
                    yield state, asked
                    asked = []
                if unwritten and (own or is_cut or step in decoded):
                    state, unwritten = steps.write(state, unwritten), []
                if is_cut and step and isinstance(state.memory, Memory):
                    state = replace(state, memory=state.memory.detached())
                if own and turn.probe:
                    yield steps.show(state, self.pictures[own], grids[own]), [Place(dialogue, step)]
                    continue
                state = steps.show(state, self.pictures[own], grids[own]) if own else state
                asked += [Place(dialogue, step)] * (step in decoded)
                unwritten += [] if turn.probe else [Exchange(dialogue.user_text(step), turn.target)]
            if asked:
                yield state, asked
