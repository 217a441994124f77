"""The turn of a checkpoint of camvr 0.1.0, behind the steps of today's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from camvr.backbones import Exchange
from camvr.decoding.image_cache import ImageCache
from camvr.dialogue.config import latest
from camvr.dialogue.memory.recall import Recalled, by_speaker
from camvr.dialogue.state import DialogueState
from camvr.dialogue.stored.records import StoredConfig, StoredMemory
from camvr.dialogue.stored.span_adapter import Lexicon, Questions, SpanAdapter, Views, padded, turn_spans
from camvr.dialogue.stored.span_memory import NO_TOKEN, Slots
from camvr.dialogue.stored.vectors import VectorAdapter
from camvr.dialogue.turn import Reading, Steps, plain_prompt, window_of

_LEAST_GATE = 0.9
_GLIMPSE_TOKENS = 2


def _memory(state: DialogueState) -> StoredMemory:
    assert isinstance(state.memory, StoredMemory)
    return state.memory


def _in_view(state: DialogueState) -> tuple[int, ...]:
    return (state.image_turn + 1,) * len(state.grids)


def _after(state: DialogueState, memory: StoredMemory | None, said: Exchange, window: int | None) -> DialogueState:
    return replace(state, memory=memory, history=latest([*state.history, said], window), turns=state.turns + 1)


@dataclass(frozen=True)
class VectorSteps(Steps):
    """For slots that hold vectors, and for the focus alone."""

    modules: VectorAdapter

    def start(self, model_id: str) -> DialogueState:
        vcmu = self.modules.vcmu
        return DialogueState(model_id=model_id, memory=StoredMemory(vcmu.start(1)[0]) if vcmu else None)

    def _vectors(self, states: Sequence[DialogueState]) -> Tensor | None:
        if self.modules.vcmu is None:
            return None
        return torch.stack([_memory(state).vectors for state in states]).to(self.modules.words.inward.weight)

    def readings(self, states: Sequence[DialogueState], questions: Sequence[str], *_: Any) -> list[Reading]:
        modules, memory = self.modules, self._vectors(states)
        asked = modules.tokens(self.backbone, [modules.see(self.backbone, one.grids) for one in states], questions)
        context, views = modules.recall(memory, asked), [state.grids for state in states]
        gates = modules.avfg.over(views, context, asked.mask) if modules.avfg else [[] for _ in states]
        embedded = None if memory is None else modules.words.to_embedding(context)
        readings = []
        for row, (state, question, maps) in enumerate(zip(states, questions, gates, strict=True)):
            vectors = None if embedded is None else embedded[row, asked.mask[row]]
            prompt = replace(plain_prompt(state, question), keep_tokens=self.config.keep_tokens, context=vectors)
            prompt = replace(prompt, gates=maps, maps=maps)
            readings.append(Reading(prompt, maps, by_speaker(window_of(state)), _in_view(state)))
        return readings

    def write(self, state: DialogueState, exchanges: Sequence[Exchange]) -> DialogueState:
        seen = [self.modules.see(self.backbone, state.grids)]
        for said in exchanges:
            vectors = self._vectors([state])
            memory = None if vectors is None else StoredMemory(self.modules.store(self.backbone, vectors, seen, said))
            state = _after(state, memory, said, self.config.history_window)
        return state

    def most_vectors(self, question: str, pictures: int) -> int:
        return len(self.backbone.word_ids(question)) * self.config.use_memory


@dataclass(frozen=True)
class SpanSteps(Steps):
    """For slots that hold spans."""

    config: StoredConfig
    modules: SpanAdapter
    kept: ImageCache

    def start(self, model_id: str) -> DialogueState:
        return DialogueState(model_id=model_id, memory=StoredMemory(self.modules.start()))

    def show(self, state: DialogueState, pictures: Sequence[Image.Image], grids: Sequence[Tensor]) -> DialogueState:
        if state.turns > state.image_turn:  # pictures that no turn was about are not the earlier ones
            state = replace(state, memory=replace(_memory(state), earlier_grids=state.grids))
        return super().show(state, pictures, grids)

    def readings(self, states: Sequence[DialogueState], questions: Sequence[str], *_: Any) -> list[Reading]:
        backbone, share = self.backbone, self.config.keep_tokens
        memory = torch.stack([_memory(state).vectors for state in states]).to(backbone.device)
        asked = Questions.of(backbone, questions, *zip(*((one.turns, one.image_turn) for one in states), strict=True))
        lexicon = Lexicon.of(backbone, [asked.ids, self.modules.slots(memory).ids])
        views = [Views(state.grids, _memory(state).earlier_grids) for state in states]
        project = partial(self.kept.projected, backbone)
        recalls, readings = self.modules.recall(lexicon, memory, asked, views, project, self.kept), []
        for state, question, view, one in zip(states, questions, views, recalls, strict=True):
            # The pictures are gated only to rank their tokens, and then gently: ungated, every turn shares them.
            gates = [_LEAST_GATE + (1 - _LEAST_GATE) * focus for focus in one.maps] if share < 1 else []
            prompt = replace(plain_prompt(state, question), context=one.context, context_first=True, keep_tokens=share)
            prompt = replace(prompt, grids=view.earlier, image_age=0) if one.looks_back else prompt
            slots, sources, tokens = self.modules.slots(_memory(state).vectors), self.sources(state), Counter[int]()
            for slot in one.slots:
                tokens[int(slots.turn[slot])] += int((slots.ids[slot] != NO_TOKEN).sum())
            # These states know neither who said a span, nor when the earlier pictures came.
            recalled = (*(Recalled(sources[slot][0], "user", sources[slot][1]) for slot in one.slots),)
            recalled += by_speaker(window_of(state))
            turns = () if one.looks_back else _in_view(state)
            prompt = replace(prompt, gates=gates, maps=gates)
            readings.append(Reading(prompt, one.maps, recalled, turns, one.slots, tokens, one.looks_back))
        return readings

    def write(self, state: DialogueState, exchanges: Sequence[Exchange]) -> DialogueState:
        backbone, modules = self.backbone, self.modules
        for said in exchanges:
            ids = padded(turn_spans(backbone, self.config, said)[::-1], backbone.device, self.config.span_tokens)
            new = modules.describe(Lexicon.of(backbone, [ids]), ids, ids.new_full((len(ids),), state.turns))
            old = _memory(state).vectors.to(backbone.device)
            kept = modules.kept(torch.cat([new, old[modules.slots(old).held]]))
            vectors = F.pad(kept, (0, 0, 0, self.config.memory_slots - len(kept)))
            state = _after(state, replace(_memory(state), vectors=vectors), said, self.config.history_window)
        return state

    def sources(self, state: DialogueState) -> list[tuple[int, str]]:
        return span_texts(_memory(state), self.config.span_tokens, self.backbone.tokenizer)

    def turn_tokens(self, said: Exchange) -> int:
        return sum(map(len, turn_spans(self.backbone, replace(self.config, write_answers=True), said)))

    def most_vectors(self, question: str, pictures: int) -> int:
        config = self.config
        return config.recall_spans * (config.span_tokens + 1) + _GLIMPSE_TOKENS * pictures * config.use_focus


def span_texts(memory: StoredMemory, span_tokens: int, tokenizer: Any) -> list[tuple[int, str]]:
    """Each span's turn, from 1, and its text. The newest is first."""
    slots = Slots.of(memory.vectors.cpu(), span_tokens)
    rows = [[token for token in ids if token != NO_TOKEN] for ids in slots.ids[slots.held].tolist()]
    texts = [tokenizer.decode(ids, clean_up_tokenization_spaces=False).strip() for ids in rows]
    return list(zip((slots.turn[slots.held].long() + 1).tolist(), texts, strict=True))
