"""The state that a turn is asked in, under each context."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from camvr.backbones import Exchange
from camvr.data import Dialogue
from camvr.dialogue.config import latest
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.state import DialogueState
from camvr.evaluation.context import Context


def with_past(own: DialogueState, past: DialogueState, history: tuple[Exchange, ...]) -> DialogueState:
    """What `own` has in view, with all that `past` remembers: its memory and its earlier pictures."""
    return replace(past, grids=own.grids, turns=own.turns, image_turn=own.image_turn, history=history)


class Walk:
    """Goes through one dialogue: `ask` and `tell` in turn. A swapped memory is that of the next one in the data."""

    def __init__(self, model: CamvrModel, dialogues: Sequence[Dialogue], index: int, context: Context) -> None:
        self.model, self.dialogue, self.context = model, dialogues[index], context
        self.said: list[Exchange] = []
        self.own = self._blank = model.show()
        self._other: Walk | None = None
        if context.name == "swapped":
            self._other = Walk(model, dialogues, (index + 1) % len(dialogues), Context("memory"))

    @property
    def step(self) -> int:
        """The turn to come, from 0."""
        return len(self.said)

    @property
    def is_over(self) -> bool:
        return self.step == len(self.dialogue.turns)

    def ask(self) -> DialogueState:
        """The state that the coming turn is asked in."""
        if images := self.dialogue.turns[self.step].images:
            self.own = self.model.show(images, self.own)
        if self._other and not self._other.is_over:
            self._other.ask()
        past = self._other.own if self._other else self.own if self.context.name == "memory" else self._blank
        return with_past(self.own, past, latest(self.said, self.context.window(self.model.config)))

    def tell(self, answer: str | None = None) -> None:
        """End the turn with this answer, or with the file's."""
        question = self.dialogue.user_text(self.step)
        self.said.append(Exchange(question, self.dialogue.turns[self.step].target if answer is None else answer))
        if self.context.name == "memory":
            self.own = self.model.remember(*self.said[-1], state=self.own)
        else:
            self.own = replace(self.own, turns=self.own.turns + 1)
        if self._other and not self._other.is_over:
            self._other.tell()


def given_states(
    model: CamvrModel, dialogues: Sequence[Dialogue], index: int, steps: Sequence[int], context: Context
) -> Iterator[tuple[int, DialogueState]]:
    """For each of these steps of `dialogues[index]`, what the context gives after gold earlier turns."""
    walk = Walk(model, dialogues, index, context)
    for step in range(max(steps, default=-1) + 1):
        if step:
            walk.tell()
        state = walk.ask()
        if step in steps:
            yield step, state
