"""The focus's ways in and out: the words in which it looks for its subject, and what it shows the decoder again."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from camvr.backbones import Backbone
from camvr.backbones.prompt import Again
from camvr.dialogue.memory.unit import Attention
from camvr.dialogue.state import DialogueState
from camvr.modules.avfg import SOURCES, Words

Embed = Callable[[list[int]], Tensor]

_NEWEST_SPANS = 6  # in which the subject is looked for
_BEST_SPANS = 2  # by the read's attention, however old
_FOUND = 0.5  # a map singles something out if its peak reaches this and its mean does not
_CROP_SHARE = 0.5  # of each side


class _Said(NamedTuple):
    turn: int
    question: str
    answer: str
    read: float = 0.0  # as a share of the best span's attention


def _past(state: DialogueState, attention: Attention) -> list[_Said]:
    if not (said := attention.memory.said):
        window = enumerate(state.history, start=state.turns - len(state.history))
        return [_Said(turn, *exchange) for turn, exchange in window][-_NEWEST_SPANS:]
    shares = attention.spans[1:].detach()
    slots = {*range(len(said))[-_NEWEST_SPANS:], *shares.topk(min(_BEST_SPANS, len(said))).indices.tolist()}
    relative = (shares - shares.max()).exp().tolist()
    spans = {slot: said[slot].span for slot in sorted(slots)}
    return [_Said(span.turn, span.question, span.answer, relative[slot]) for slot, span in spans.items()]


def _texts(state: DialogueState, question: str, attention: Attention) -> Iterator[tuple[str, tuple[float, ...]]]:
    for one in _past(state, attention):
        age = min(state.turns - one.turn, _NEWEST_SPANS)
        for text, is_answer in ((one.question, False), (one.answer, True)):
            yield text, (0, age, one.read, is_answer, one.turn >= state.image_turn)
    yield question, (1, 0, 0, 0, 1)


def words_for(backbone: Backbone, embed: Embed, state: DialogueState, question: str, attention: Attention) -> Words:
    """Each text ends with the end-of-turn token, so a turn with no words has one too."""
    ids, sources = list[int](), list[tuple[float, ...]]()
    for text, source in _texts(state, question, attention):
        own = [*backbone.word_ids(text), backbone.end_of_turn_id]
        ids += own
        sources += [source] * len(own)
    return Words(embed(ids), torch.tensor(sources).view(-1, SOURCES))


def singles_out(focus: Tensor) -> bool:
    """Or else the thing is absent, or the whole picture is meant. Being shown nothing tells the decoder so."""
    return bool(focus.mean() < _FOUND <= focus.max())


def shown_again(grid: Tensor, focus: Tensor, form: str, tokens: int) -> Again | None:
    """What the decoder gets again beside the question. The picture itself stays as it is, and so cached."""
    if form != "centre" and not singles_out(focus):
        return None
    focus = _centre(focus) if form == "centre" else focus.detach()
    if form == "tokens":
        return Again(grid, focus, tokens)
    peak = divmod(int(focus.argmax()), focus.shape[1])
    rows, columns = (_window(place, side) for place, side in zip(peak, focus.shape, strict=True))
    return Again(_enlarged(grid, rows, columns), _enlarged(focus[..., None], rows, columns)[..., 0], tokens)


def _centre(focus: Tensor) -> Tensor:
    rows, columns = (torch.linspace(-1, 1, side, device=focus.device) for side in focus.shape)
    return -(rows[:, None] ** 2 + columns**2)


def _window(centre: int, side: int) -> slice:
    length = max(1, round(_CROP_SHARE * side))
    start = min(max(0, centre - (length - 1) // 2), side - length)
    return slice(start, start + length)


def _enlarged(grid: Tensor, rows: slice, columns: slice) -> Tensor:
    """The crop is of the patch grid, since encoding pixels again would cost more than the rest of the turn."""
    crop = grid[rows, columns].permute(2, 0, 1)[None]
    return F.interpolate(crop, size=grid.shape[:2], mode="nearest-exact")[0].permute(1, 2, 0)
