"""The training pass: every turn holds its gold answer, so all the turns of a batch are decoded together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from camvr.backbones import Exchange, Prompt
from camvr.data import Dialogue, Turn
from camvr.data.formats.dialogues import has_boxes
from camvr.dialogue.adapter import Guidance
from camvr.dialogue.memory.recall import needed_past
from camvr.dialogue.memory.slots import Memory
from camvr.dialogue.memory.unit import Attention
from camvr.dialogue.state import DialogueState
from camvr.dialogue.turn import Steps
from camvr.plumbing.images import load_image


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
    """A batch of whole dialogues, and the state in which each of its turns that teach is asked."""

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


class Lesson(NamedTuple):
    """A turn that teaches, and what the modules made of it."""

    place: Place
    state: DialogueState
    attention: Attention
    worth: Tensor  # (n,)
    openings: Tensor  # (n, k), of the memory's links
    guide: Guidance

    def tensors(self) -> list[Tensor]:
        added = [] if self.guide.added is None else [self.guide.added]
        return [*self.attention[1:], self.worth, self.openings, *self.guide.logits, *self.guide.gates, *added]

    def with_tensors(self, tensors: Sequence[Tensor]) -> "Lesson":
        given = iter(tensors)
        attention = Attention(self.attention.memory, next(given), next(given), next(given))
        worth, openings = next(given), next(given)
        maps, gates = ([next(given) for _ in own] for own in (self.guide.logits, self.guide.gates))
        return Lesson(self.place, self.state, attention, worth, openings, Guidance(next(given, None), maps, gates))


def _with_rival(steps: Steps, lesson: Lesson) -> Lesson:
    """One span gives the read nothing to choose from, so the teacher gets the question as a second.

    It has all the right words and no answer. A dialogue of two turns then teaches the gate's links too.
    """
    memory, question = lesson.attention.memory, lesson.place.question
    if not (steps.unit and steps.unit.learns and len(memory.said) == 1) or not lesson.place.is_unlabelled:
        return lesson
    longer = steps.unit.write(memory, lesson.state.turns, [Exchange(question, "")])
    if longer.dropped_spans:
        return lesson
    (attention,) = steps.unit.read(longer, [question], rank_pictures=False)
    return lesson._replace(attention=lesson.attention._replace(memory=longer, spans=attention.spans))


def _vocabulary(steps: Steps, script: Script) -> list[int]:
    """Each token that the modules may look up. ZeRO-3 needs them embedded in one call, before the memory has read."""
    texts = {place.question for place in script.places}
    for dialogue, places in zip(script.dialogues, script.asked, strict=True):
        if steps.config.use_focus and places and dialogue.image_paths():
            earlier = dialogue.earlier(max(places))
            said = [Exchange(dialogue.user_text(step), dialogue.turns[step].target) for step in earlier]
            spans = steps.unit.spans_written(0, said) if steps.unit else []
            texts.update(*said, *((span.question, span.answer) for span in spans))
    return sorted({token for text in texts for token in steps.backbone.word_ids(text)})


def run_modules(
    steps: Steps, script: Script, grids: Sequence[Tensor], detach_every: int | None, *, guides: bool = True
) -> tuple[list[Lesson], Tensor]:
    """Eqs. 5-16 for a batch. Also gives a zero that every weight of the modules has a part in, for the loss."""
    backbone, unit, lessons = steps.backbone, steps.unit, list[Lesson]()
    vocabulary = [backbone.end_of_turn_id, *(_vocabulary(steps, script) if guides else ())]
    rows = {token: row for row, token in enumerate(vocabulary)}

    def run(embeddings: Tensor) -> Tensor:
        for state, places in script.states(steps, grids, detach_every):
            for place, attention in zip(places, steps.attend(state, [one.question for one in places]), strict=True):
                worth = unit.worth(attention.memory) if unit else embeddings.new_zeros(0)
                lessons.append(Lesson(place, state, attention, worth, attention.memory.links.openings, Guidance()))
        if guides:
            states, questions = [one.state for one in lessons], [one.place.question for one in lessons]
            attentions = [one.attention for one in lessons]
            made = steps.guide(states, questions, attentions, lambda ids: embeddings[[rows[token] for token in ids]])
            lessons[:] = [lesson._replace(guide=guide) for lesson, guide in zip(lessons, made, strict=True)]
            lessons[:] = [_with_rival(steps, lesson) for lesson in lessons]
        # ZeRO-3 watches a module's outputs to learn when its backward begins, so all of them leave as one.
        flat = [tensor.flatten().to(embeddings.device, torch.float32) for one in lessons for tensor in one.tensors()]
        return torch.cat([embeddings.new_zeros(0).float(), *flat])

    embeddings = steps.embed(vocabulary)
    if steps.adapter is None:
        return lessons, run(embeddings)[:0].sum()
    # And it learns that the backward is over from the gradient of the input.
    flat = steps.adapter(embeddings.requires_grad_() if torch.is_grad_enabled() else embeddings, run=run)
    shapes = [[tensor.shape for tensor in lesson.tensors()] for lesson in lessons]
    parts = iter(flat.split([shape.numel() for own in shapes for shape in own]))
    whole = [[next(parts).view(shape) for shape in own] for own in shapes]
    return list(map(Lesson.with_tensors, lessons, whole)), flat[:0].sum()


def prompt_of(steps: Steps, lesson: Lesson) -> Prompt:
    """As in a chat."""
    state, question = lesson.state, lesson.place.question
    room = steps.room(state, question, len(steps.backbone.answer_ids(lesson.place.turn.target)))
    past = steps.whole_past(state, room) or needed_past(lesson.attention, steps.config, room)
    return steps.reading(state, question, past, lesson.guide).prompt
