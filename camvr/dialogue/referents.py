"""The words in which the focus looks for its subject: the question's, and those that an "it" may stand for."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from camvr.backbones import Backbone
from camvr.dialogue.memory import Attention
from camvr.dialogue.state import DialogueState
from camvr.modules.avfg import SOURCES, Words

Embed = Callable[[list[int]], Tensor]

_NEWEST = 6  # spans
_BEST = 2  # by the read's attention, however old


class _Said(NamedTuple):
    turn: int
    question: str
    answer: str
    read: float = 0.0  # as a share of the best span's attention


def _past(state: DialogueState, attention: Attention) -> list[_Said]:
    if not (said := attention.memory.said):
        window = enumerate(state.history, start=state.turns - len(state.history))
        return [_Said(turn, *exchange) for turn, exchange in window][-_NEWEST:]
    shares = attention.spans[1:].detach()
    slots = {*range(len(said))[-_NEWEST:], *shares.topk(min(_BEST, len(said))).indices.tolist()}
    relative = (shares - shares.max()).exp().tolist()
    spans = {slot: said[slot].span for slot in sorted(slots)}
    return [_Said(span.turn, span.question, span.answer, relative[slot]) for slot, span in spans.items()]


def _texts(state: DialogueState, question: str, attention: Attention) -> Iterator[tuple[str, tuple[float, ...]]]:
    for one in _past(state, attention):
        age = min(state.turns - one.turn, _NEWEST)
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
