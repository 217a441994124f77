"""A batch of whole dialogues, and the state in which each of its turns that teach is asked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from torch import Tensor

from camvr.backbones import Exchange
from camvr.data import Dialogue, Turn, load_image
from camvr.data.boxes import has_boxes
from camvr.dialogue.slots import Memory
from camvr.dialogue.state import DialogueState
from camvr.dialogue.turn import Steps


class Place(NamedTuple):
    dialogue: Dialogue
    step: int
    is_decoded: bool = True  # or else it teaches the focus alone

    @property
    def turn(self) -> Turn:
        return self.dialogue.turns[self.step]

    @property
    def is_unlabelled(self) -> bool:
        """So only the decoder can say what it should recall."""
        return self.is_decoded and not self.turn.depends_on

    @property
    def question(self) -> str:
        return self.dialogue.user_text(self.step)


def teaches_focus(turn: Turn) -> bool:
    """Even where it is not decoded."""
    return has_boxes(turn) or (turn.probe and not turn.answers)


@dataclass
class Script:
    dialogues: Sequence[Dialogue]
    asked: list[dict[int, Place]]  # for each dialogue, by step
    pictures: list[Image.Image] = field(default_factory=list)
    brought: dict[tuple[int, int], slice] = field(default_factory=dict)  # of those, by dialogue and step

    @classmethod
    def of(
        cls, dialogues: Sequence[Dialogue], supervised: Sequence[Sequence[bool]] | None, *, for_focus: bool = False
    ) -> "Script":
        """`for_focus` adds the turns that teach the focus alone."""
        script, opened = cls(dialogues, [{} for _ in dialogues]), cache(load_image)
        for row, (dialogue, steps) in enumerate(zip(dialogues, script.asked, strict=True)):
            for step, turn in enumerate(dialogue.turns):
                is_decoded = bool(turn.answers) and (not supervised or supervised[row][step])
                if is_decoded or (for_focus and teaches_focus(turn)):
                    steps[step] = Place(dialogue, step, is_decoded)
            for step, turn in enumerate(dialogue.turns[: max(steps, default=-1) + 1]):
                if turn.images and (step in steps or not turn.probe):
                    script.brought[row, step] = slice(len(script.pictures), len(script.pictures) + len(turn.images))
                    script.pictures += (
                        opened(one) if isinstance(one, Path) else load_image(one) for one in turn.images
                    )
        return script

    @property
    def places(self) -> list[Place]:
        return [place for steps in self.asked for place in steps.values()]

    def states(
        self, steps: Steps, grids: Sequence[Tensor], detach_every: int | None = None
    ) -> Iterator[tuple[DialogueState, list[Place]]]:
        """In the order of `places`. Probes in a row share a state, and turns that are only written are so together."""
        for row, dialogue in enumerate(self.dialogues):
            state, places = replace(steps.start(""), system=dialogue.system), self.asked[row]
            unwritten, asked = list[Exchange](), list[Place]()
            for step, turn in enumerate(dialogue.turns[: max(places, default=-1) + 1]):
                own, is_cut = self.brought.get((row, step)), bool(detach_every) and step % (detach_every or 1) == 0
                if asked and (unwritten or own or is_cut):
                    yield state, asked
                    asked = []
                if unwritten and (own or is_cut or step in places):
                    state, unwritten = steps.write(state, unwritten), []
                if is_cut and step and isinstance(state.memory, Memory):
                    state = replace(state, memory=state.memory.detached())
                if own and turn.probe:
                    yield steps.show(state, self.pictures[own], grids[own]), [places[step]]
                    continue
                state = steps.show(state, self.pictures[own], grids[own]) if own else state
                asked += [places[step]] if step in places else []
                unwritten += [] if turn.probe else [Exchange(dialogue.user_text(step), turn.target)]
            if asked:
                yield state, asked
