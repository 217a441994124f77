"""The read's own loss. Choosing slots has no gradient, so labels teach it, or where there are none, the decoder."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from camvr.backbones import Backbone, Exchange, Prompt
from camvr.decoding.forward import answer_logits
from camvr.dialogue.losses.teacher_forcing import Lesson, Place
from camvr.dialogue.memory.spans import LEFT_OUT
from camvr.dialogue.turn import Steps
from camvr.plumbing.tensors import inference

_BEST, _OTHERS = 4, 2  # candidates: without some that the read ranks low, it would learn no link that it does not see
_ANSWER_TOKENS = 32  # what needed the past mostly shows early in an answer
_ALL_TURNS, _ALL_SHARE = 5, 0.8  # a turn that depends on this much is about the whole dialogue
_CHANGE_WEIGHT = 3  # values seldom change, so the read would learn to trust the first that it finds
_WORTH_WEIGHT = 0.1
_GATE_WEIGHT = 0.5
_OTHER_GATES_WEIGHT = 0.5  # less, since a turn may have revised something that nobody asks about


class Teaching(NamedTuple):
    share: float = 0.25  # of the unlabelled turns that the decoder teaches; a dialogue's last always is
    seed: str = ""
    distils: bool = False  # some turn of the run is marked to be, perhaps in another process's batch
    validates: bool = False  # so boxes count in the loss, though there are no gradients
    focus_share: float | None = None  # if the focus has another than `share`

    def draw(self, place: Place) -> Random:
        """The same however the batch is split among processes."""
        return Random(f"{self.seed}/{place.dialogue.id}/{place.step}")


def _turns(lesson: Lesson, numbers: Sequence[int]) -> list[int]:
    """A file counts its probes among its turns, and the memory does not."""
    earlier = lesson.place.dialogue.earlier(lesson.place.step)
    return [turn for turn, place in enumerate(earlier) if place + 1 in numbers]


def _stale_turns(lesson: Lesson) -> list[int]:
    numbers = lesson.place.turn.extra.get("stale_turns")
    return _turns(lesson, numbers) if isinstance(numbers, list | tuple) else []


def evidence_slots(lesson: Lesson) -> list[list[int]]:
    """For each turn of `depends_on` that the memory holds, its places in the read's attention."""
    memory = lesson.attention.memory
    slots: dict[int, list[int]] = {turn: [] for turn in _turns(lesson, lesson.place.turn.depends_on)}
    for slot, span in enumerate(memory.spans, start=1):
        slots.get(span.turn, []).append(slot)
    pictured = {one.turn for one in memory.seen}  # it may be needed for its picture alone, so no span will do too
    return [[0] * (turn in pictured) + own for turn, own in slots.items() if own]


def _gate_loss(lesson: Lesson, turns: set[int]) -> Tensor | float:
    """Evidence should have opened the gates of a turn's `stale_turns`, if it has that key, and of no other evidence."""
    memory, stale = lesson.attention.memory, _stale_turns(lesson)
    said = [span.turn for span in memory.spans]
    rows = [slot for slot, turn in enumerate(said) if turn in turns]
    linked = [[said[slot] for slot in own] for own in memory.links.slots[rows].tolist()]
    openings = lesson.openings[rows]
    is_stale, is_needed = (
        torch.tensor([[turn in own for turn in row] for row in linked], device=openings.device)
        for own in (stale, turns)
    )
    opened = -(openings * is_stale).sum().clamp(min=1e-4).log() if is_stale.any() else 0.0
    others = (1 - 0.99 * openings).log() * torch.where(is_needed, 1.0, _OTHER_GATES_WEIGHT) * ~is_stale
    return _GATE_WEIGHT * (opened - others.sum())


def label_loss(lesson: Lesson) -> Tensor:
    """For a turn with `depends_on`."""
    (memory, spans, pictures, about_all), needed = lesson.attention, evidence_slots(lesson)
    is_about_all = len(needed) >= max(_ALL_TURNS, _ALL_SHARE * lesson.state.turns)
    loss = F.binary_cross_entropy_with_logits(about_all, torch.full_like(about_all, is_about_all))
    if is_about_all or not needed:
        return loss
    weight = _CHANGE_WEIGHT if _stale_turns(lesson) else 1
    loss = loss - weight * sum(spans[slots].logsumexp(dim=0) for slots in needed) / len(needed)
    worth = F.pad(lesson.worth, (1, 0)).log_softmax(dim=0)
    loss = loss - _WORTH_WEIGHT * sum(worth[slots].logsumexp(dim=0) for slots in needed) / len(needed)
    turns = {memory.said[slots[-1] - 1].span.turn for slots in needed}
    loss = loss + _gate_loss(lesson, turns)
    meant = [place for place, one in enumerate(memory.seen) if one.turn in turns]
    if not meant and min(turns) >= lesson.state.image_turn:
        meant = list(range(len(memory.earlier), len(memory.seen)))
    return loss - pictures[meant].logsumexp(dim=0) if meant and len(pictures) else loss


def spare_prompt(backbone: Backbone, lessons: Sequence[Lesson]) -> Prompt | None:
    """Under ZeRO-3, for a teacher's pass: every process must run the same modules, whatever its batch holds."""
    if not backbone.is_sharded:
        return None
    return Prompt("?", grids=next((one.state.grids for one in lessons if one.state.grids), ()))


def _candidates(steps: Steps, lesson: Lesson, rng: Random) -> dict[int, Prompt]:
    """By place in the read's attention: the question with no past, and with each of some spans alone."""
    state, question, spans = lesson.state, lesson.place.question, lesson.attention.memory.spans
    room = steps.room(state, question, _ANSWER_TOKENS).tokens - steps.ruler.per_turn - 2
    ranked = lesson.attention.spans[1:].detach().argsort(descending=True, stable=True).tolist()
    near = ranked[_BEST : 5 * _BEST]
    chosen = [*ranked[:_BEST], *rng.sample(near, min(len(near), _OTHERS - 1)), rng.choice(ranked)]
    pasts = {slot + 1: [Exchange(spans[slot].question or LEFT_OUT, spans[slot].answer)] for slot in chosen}
    pasts = {slot: past for slot, past in pasts.items() if spans[slot - 1].tokens <= room}
    # The pictures come first, so that all candidates share their pass.
    return {
        slot: Prompt(question, past, state.grids, image_age=len(past), system=state.system)
        for slot, past in ({0: list[Exchange]()} | pasts).items()
    }


def teacher_loss(steps: Steps, lessons: Sequence[Lesson], counted: int, teaching: Teaching) -> Tensor | float:
    """KL from the read's posterior, given how likely each candidate makes the gold answer, for the first `counted`.

    So an answer that no span helps with teaches nothing, where the likelihoods alone would flatten the read.
    """
    backbone, taught = steps.backbone, list[tuple[Lesson, dict[int, Prompt]]]()
    lasts = {id(one.place.dialogue): one.place.step for one in lessons if one.place.is_unlabelled}
    for lesson in lessons[:counted]:
        place, rng = lesson.place, teaching.draw(lesson.place)
        is_open = teaching.share and lesson.attention.memory.said and place.is_unlabelled
        if is_open and (rng.random() < teaching.share or lasts[id(place.dialogue)] == place.step):
            taught.append((lesson, _candidates(steps, lesson, rng)))
    prompts = [prompt for _, own in taught for prompt in own.values()]
    answers = [backbone.answer_ids(one.place.turn.target)[:_ANSWER_TOKENS] for one, own in taught for _ in own]
    if teaching.share and (spare := spare_prompt(backbone, lessons)):
        prompts.append(spare)
        answers.append([backbone.end_of_turn_id])
    if not prompts:
        return 0.0
    with inference(backbone):
        logits = answer_logits(backbone, prompts, answers).float()
        labels = torch.tensor([token for answer in answers for token in answer], device=logits.device)
        each = (-F.cross_entropy(logits, labels, reduction="none")).split(list(map(len, answers)))
    likelihoods, losses = iter(each), []
    for lesson, own in taught:
        read = lesson.attention.spans[list(own)].log_softmax(dim=0)
        posterior = (read.detach() + torch.stack([next(likelihoods).sum() for _ in own]).to(read)).log_softmax(dim=0)
        losses.append(F.kl_div(read, posterior, reduction="sum", log_target=True))
    return sum(losses)
