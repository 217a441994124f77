"""The state that a turn is asked in under each context, and what then reaches a camvr model's decoder."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from camvr.backbones import Exchange
from camvr.data import Dialogue
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.state import DialogueState
from camvr.dialogue.turn import Reading
from camvr.evaluation.answers import Reached
from camvr.evaluation.settings import Context
from camvr.evaluation.text_past import Given, TextPast


class Asked(NamedTuple):
    walk: "Walk"
    step: int
    state: DialogueState
    given: Given
    earlier_grids: tuple[Tensor, ...]  # of the pictures that come with `given`, before those in view

    @property
    def question(self) -> str:
        return self.walk.dialogue.user_text(self.step)


class Walk:
    """Goes through one dialogue: `ask` and `tell` in turn. A swapped memory is that of the next one in the data."""

    def __init__(self, model: CamvrModel, dialogues: Sequence[Dialogue], index: int, context: Context) -> None:
        self.model, self.index, self.dialogue, self.context = model, index, dialogues[index], context
        self.text = TextPast(self.dialogue, context, context.window(model.config), model.steps.ruler)
        self._own = self._blank = model.show(system=self.dialogue.system)
        self._unwritten: list[Exchange] = []  # they are written together, when the state is next needed
        self._now: DialogueState | None = None
        self._grids: dict[int, tuple[Tensor, ...]] = {}  # by step, where a later turn may get them again
        self._other: Walk | None = None
        if context.name == "swapped":
            other = dialogues[(index + 1) % len(dialogues)]
            self._other = Walk(model, [other.only(other.earlier(len(other.turns)))], 0, Context("memory"))

    @property
    def step(self) -> int:
        """The turn to come, from 0."""
        return self.text.step

    @property
    def is_over(self) -> bool:
        return self.step == len(self.dialogue.turns)

    @property
    def now(self) -> DialogueState:
        """Its own state, with the coming turn's pictures in view."""
        if self._now is None:
            images = () if self.is_over else self.dialogue.turns[self.step].images
            if self._unwritten:
                self._own, self._unwritten = self.model.remember_turns(self._unwritten, self._own), []
            self._now = self.model.show(images, self._own) if images else self._own
            if images and self.context.picks_turns:
                self._grids[self.step] = self._now.grids
        return self._now

    def ask(self) -> Asked:
        own, given = self.now, self.text.given()
        past = self._other.now if self._other else own if self.context.name == "memory" else self._blank
        state = replace(own, memory=past.memory, history=given.history)
        earlier = tuple(grid for step in given.views[:-1] for grid in self._grids[step])
        return Asked(self, self.step, state, given, earlier)

    def tell(self, answer: str | None = None) -> None:
        """End the turn with this answer, or with the file's. A probe leaves no trace."""
        turn = self.dialogue.turns[self.step]
        if turn.images and not turn.probe:
            self._own = self.now
        self.text.tell(answer)
        self._now = None
        if turn.probe:
            return
        if self.context.name == "memory":
            self._unwritten.append(self.text.said[-1])
        else:
            self._own = replace(self._own, turns=self._own.turns + 1)
        if self._other and not self._other.is_over:
            self._other.tell()


def asked_turns(
    model: CamvrModel, dialogues: Sequence[Dialogue], index: int, steps: Sequence[int], context: Context
) -> Iterator[Asked]:
    """These steps of `dialogues[index]`, after gold earlier turns."""
    walk = Walk(model, dialogues, index, context)
    for step in sorted(steps):
        while walk.step < step:
            walk.tell()
        yield walk.ask()


def read(model: CamvrModel, turns: Sequence[Asked], answer_tokens: int) -> list[Reading]:
    """What the decoder gets for each. The maps are those of the pictures in view."""
    states = [replace(one.state, grids=(*one.earlier_grids, *one.state.grids)) for one in turns]
    readings = model.read([one.question for one in turns], states, answer_tokens=answer_tokens)
    # With no thread, an answer does not depend on what ran before it, down to the last bit, so a run can resume.
    readings = [one._replace(prompt=replace(one.prompt, thread=None)) for one in readings]
    return [
        _placed(reading, asked) if asked.walk.context.picks_turns else reading
        for reading, asked in zip(readings, turns, strict=True)
    ]


def _placed(reading: Reading, asked: Asked) -> Reading:
    """A state knows the age of one view, among turns that follow each other. These were picked."""
    given, turns = asked.given, asked.walk.dialogue.turns
    ages = [len(given.history) - given.place(view) for view in given.views for _ in turns[view].images]
    return reading._replace(
        prompt=replace(reading.prompt, image_age=ages), maps=reading.maps[len(asked.earlier_grids) :]
    )


def reached(model: CamvrModel, asked: Asked, reading: Reading) -> Reached:
    """A memory of vectors holds no turn's words, so it has no shares. Any tokens that it adds count."""
    bare = replace(reading.prompt, question=asked.question, history=(), context=None)
    with_past, without = (len(model.backbone.prompt_ids(prompt, image_sizes=[])) for prompt in (reading.prompt, bare))
    context, text, shares, views = asked.walk.context, asked.walk.text, asked.given.shares, asked.given.views
    if reading.looked_back:  # at the pictures that those in view replaced; in a swapped memory, another dialogue's
        dialogue = asked.walk.dialogue
        replaced = [step for step in dialogue.earlier(max(views, default=0)) if dialogue.turns[step].images]
        views = replaced[-1:] if context.name == "memory" else []
    elif context.name == "memory":
        views = sorted({*views, *(text.steps[turn - 1] for turn in reading.picture_turns if turn <= asked.state.turns)})
    if context.uses_memory and not model.config.recalls_words:
        return Reached(with_past - without, None, views)
    if context.name == "memory":
        wholes = {turn: model.steps.turn_tokens(text.said[turn]) for turn in reading.recalled_tokens}
        recalled = {
            text.steps[turn]: reading.recalled_tokens[turn] / whole if whole else 1.0 for turn, whole in wholes.items()
        }
        shares = recalled | shares
    return Reached(with_past - without, shares, views)
