"""Writes turns to a dialogue's memory and reads it, through the frozen encoders and the VCMU. It needs no decoder."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from camvr.backbones import Exchange
from camvr.dialogue.config import CamvrConfig
from camvr.dialogue.memory.encoders import Encoders
from camvr.dialogue.memory.mentions import content_named, picture_query, places_named
from camvr.dialogue.memory.slots import Memory, Said, Seen
from camvr.dialogue.memory.spans import Span, spans_of
from camvr.dialogue.memory.words import bm25, rare_in_common, terms
from camvr.encoders.sentences import WORD_SCALE, Encoded
from camvr.modules.vcmu import VCMU, Links, PictureMatches, Questions, SpanMatches, Spans

_BLOCK = 128  # spans that are compared with the memory at once
_RECENT_SHARE = 8  # one slot in so many goes to the newest spans, whatever their worth
_WORTH_PER_TURN = 1e-3  # so that in the end even a prized span gives way
_QUESTION_WORDS = 128  # of a longer turn, the words at each end are matched one by one; its vector and BM25 have all


class Attention(NamedTuple):
    """What one question reads."""

    memory: Memory
    spans: Tensor  # (1 + n,): the log of its share for no span at all, and then for each
    pictures: Tensor  # (p,): likewise for each picture; empty if they were not ranked
    about_all: Tensor  # (1,): the log-odds that it is about the whole dialogue


@dataclass(frozen=True)
class MemoryUnit:
    vcmu: VCMU
    encoders: Encoders
    config: CamvrConfig
    count_tokens: Callable[[str], int]

    @property
    def learns(self) -> bool:
        return torch.is_grad_enabled() and self.vcmu.said.weight.requires_grad

    def _own(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.vcmu.said.weight)

    def start(self) -> Memory:
        return Memory.blank(self.vcmu.start())

    def spans_of(self, turn: int, said: Exchange) -> list[Span]:
        config = self.config
        most = max(1, min(config.span_tokens, config.recall_tokens // 2)) if config.recalls_sources else sys.maxsize
        return spans_of(turn, said, self.count_tokens, most)

    def spans_written(self, turn: int, exchanges: Sequence[Exchange]) -> list[Span]:
        """Of the turns from this one on."""
        kept = [one if self.config.write_answers else Exchange(one.question, "") for one in exchanges]
        return [span for number, one in enumerate(kept, turn) for span in self.spans_of(number, one)]

    def show(self, memory: Memory, turn: int, grids: Sequence[Tensor], embeddings: Sequence[Tensor]) -> Memory:
        """These pictures come into view. Those that they replace before any turn was about them never were shown."""
        earlier = [one for one in memory.seen if one.turn < turn]
        shown = memory.seen[len(earlier)].number - 1 if memory.seen[len(earlier) :] else memory.pictures_shown
        new = [Seen(turn, shown + place, *one) for place, one in enumerate(zip(grids, embeddings, strict=True), 1)]
        room = max(0, self.config.picture_slots - len(new)) * self.config.recalls_sources
        return replace(memory, seen=(*earlier[max(0, len(earlier) - room) :], *new))

    def write(self, memory: Memory, turn: int, exchanges: Sequence[Exchange]) -> Memory:
        """Eqs. 5-8 for the turns from this one on, under the pictures in view. Their spans are encoded together."""
        spans, said = self.spans_written(turn, exchanges), list(memory.said[-1:])
        for span, encoded in zip(spans, self.encoders.text.encode([span[1:3] for span in spans]), strict=True):
            said.append(Said.of(span, encoded, said[-1] if said else None))
        said = said[len(said) - len(spans) :]
        while said:
            size = min(_BLOCK, max(1, self.config.memory_slots - len(memory.said)))
            size = size if self.config.recalls_sources else 1  # or a turn would see the words of its batch
            memory, said = self._write(memory, said[:size]), said[size:]
            while len(memory.said) > self.config.memory_slots:
                memory = self._drop_least_useful(memory)
        return memory

    def _write(self, memory: Memory, new: Sequence[Said]) -> Memory:
        vcmu, takes_slot, every = self.vcmu, self.config.recalls_sources, (*memory.said, *new)
        spans = self._spans(every)
        before = F.pad(spans.vectors[:-1, 0], (0, 0, 1, 0))[-len(new) :]
        in_view = torch.stack([one.embedding[0] for one in memory.in_view] or [self.encoders.no_picture()[0]])
        encoded = vcmu.encode(spans.vectors[-len(new) :], before, self._own(in_view).mean(dim=0))
        common = self._own(torch.from_numpy(rare_in_common([one.terms for one in every], len(new))))
        shares, pairs = vcmu.shares(spans, len(new), common)
        written = vcmu.write(self._own(memory.vectors), encoded, shares * self.config.use_gate, pairs, takes_slot)
        if not takes_slot:
            return replace(memory, vectors=written[0])
        links = Links(*(torch.cat([old.to(own), own]) for old, own in zip(memory.links, written[1], strict=True)))
        return replace(memory, vectors=written[0], links=links, said=every)

    def _drop_least_useful(self, memory: Memory) -> Memory:
        sourceless, (slots, openings) = self.vcmu.sourceless, memory.links
        worth = self.worth(memory).detach().double().cpu()
        worth += _WORTH_PER_TURN * torch.tensor([one.span.turn for one in memory.said])
        gone = int(worth[: -max(1, len(worth) // _RECENT_SHARE)].argmin())

        def without(rows: Tensor, row: int) -> Tensor:
            return torch.cat([rows[:row], rows[row + 1 :]])

        links = Links(without(slots - (slots > gone).long(), gone), without(openings * (slots != gone), gone))
        said, vectors = (*memory.said[:gone], *memory.said[gone + 1 :]), without(memory.vectors, sourceless + gone)
        return Memory(vectors, links, said, memory.seen, memory.dropped_spans + 1)

    def worth(self, memory: Memory) -> Tensor:
        """How likely each span is to be needed, whatever the question, (n,)."""
        return self.vcmu.worth(self._own(memory.vectors[self.vcmu.sourceless :]))[:, 0].float()

    def read(self, memory: Memory, questions: Sequence[str], *, rank_pictures: bool = True) -> list[Attention]:
        """Eq. 12 for each question as a whole."""
        device = self.vcmu.said.weight.device
        spans, pictures, about_all = (torch.zeros(len(questions), size, device=device) for size in (1, 0, 1))
        if memory.said:
            asked = self._questions(self.encoders.text.encode([(text, "") for text in questions], are_queries=True))
            links = Links(memory.links.slots.to(device), self._own(memory.links.openings))
            held = self._spans(memory.said)
            matches = self._span_matches(memory.said, held, questions, asked)
            spans = self.vcmu.read(self._own(memory.vectors), held, links, asked, matches)
            about_all = self.vcmu.is_about_all(asked)[:, None]
            if rank_pictures and memory.earlier:
                found = self._picture_matches(memory, questions, spans[:, 1:].detach().exp())
                pictures = self.vcmu.read_pictures(self._picture_slots(memory), asked, found)
        return [Attention(memory, *one) for one in zip(spans, pictures, about_all, strict=True)]

    def context(self, words: Tensor, attention: Attention) -> Tensor:
        """C, for a question's tokens in the memory's width, (t, d)."""
        memory = attention.memory
        slots = [self._own(memory.vectors), *([self._picture_slots(memory)] if memory.seen and memory.said else [])]
        bias = F.pad(attention.spans[1:], (self.vcmu.sourceless, sum(map(len, slots[1:]))))
        return self.vcmu.context(torch.cat(slots), words, bias)

    def _spans(self, said: Sequence[Said]) -> Spans:
        vectors = self._own(torch.stack([one.encoded.vectors for one in said]))
        words = self._own(torch.cat([one.encoded.words for one in said])).div_(WORD_SCALE)
        sizes = [size for one in said for size in (one.encoded.first, len(one.encoded.words) - one.encoded.first)]
        parts = torch.repeat_interleave(torch.tensor(sizes)).to(vectors.device)
        return Spans(vectors, words, parts, torch.tensor([one.span.turn for one in said], device=vectors.device))

    def _picture_slots(self, memory: Memory) -> Tensor:
        return self.vcmu.picture_slots(self._own(torch.stack([one.embedding[0] for one in memory.seen])))

    def _questions(self, encoded: Sequence[Encoded]) -> Questions:
        half = _QUESTION_WORDS // 2
        rows = [torch.cat([one.words[:half], one.words[half:][-half:]]) for one in encoded]
        words = self._own(F.pad(pad_sequence(rows, batch_first=True), (0, 0, 0, 1))) / WORD_SCALE  # never of length 0
        mask = torch.arange(words.shape[1]) < torch.tensor(list(map(len, rows)))[:, None]
        return Questions(self._own(torch.stack([one.vectors[0] for one in encoded])), words, mask.to(words.device))

    def _span_matches(
        self, said: Sequence[Said], spans: Spans, questions: Sequence[str], asked: Questions
    ) -> SpanMatches:
        wanted, cosines = [Counter(terms(question)) for question in questions], spans.words @ asked.words[asked.mask].T
        best = cosines.new_zeros(2 * len(said), cosines.shape[1])
        best.scatter_reduce_(0, spans.parts[:, None].expand_as(cosines), cosines, "amax")
        words = best.new_zeros(*asked.mask.shape, len(said), 2)
        words[asked.mask] = best.T.unflatten(1, (len(said), 2))
        newest = said[-1].span.turn
        held = (one.span for one in said)
        shape = [(math.log1p(tokens) - 3, bool(answer), 4 / (4 + newest - turn)) for turn, _, answer, tokens in held]
        return SpanMatches(
            words=words,
            bm25=self._own(torch.from_numpy(bm25(wanted, [one.terms for one in said]))),
            speaker=self._own(torch.tensor([[not one.speaker.isdisjoint(own) for one in said] for own in wanted])),
            shape=self._own(torch.tensor(shape)),
        )

    def _picture_matches(self, memory: Memory, questions: Sequence[str], spans: Tensor) -> PictureMatches:
        seen, phrases = memory.seen, list(map(content_named, questions))
        queries = torch.stack([self.encoders.picture_query(picture_query(question)) for question in questions])
        content = torch.stack([(queries @ one.embedding.float().T).amax(dim=1) for one in seen], dim=1)
        places = [places_named(question, memory.pictures_shown) for question in questions]
        arrivals = torch.tensor([-1, *(one.turn for one in seen)])
        views = arrivals[
            torch.searchsorted(arrivals, torch.tensor([span.turn for span in memory.spans]), right=True) - 1
        ]
        in_view = arrivals[1:] == arrivals[-1]
        return PictureMatches(
            content=self._own(content),
            place=self._own(torch.tensor([[one.number in own for one in seen] for own in places])),
            described=self._own(torch.tensor(list(map(bool, phrases)))),
            talk=self._own(spans) @ self._own(views[:, None] == arrivals[1:]),
            in_view=self._own(in_view),
            is_new=self._own(in_view & (arrivals[-1] > memory.said[-1].span.turn)),
        )
