"""The memory whose slots each keep a sentence whole. What it learned is which to keep and to recall."""

from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from camvr.dialogue.stored.vectors import HEADS, Attention

NO_TOKEN = -1
READ_WIDTH = 64

_RECENT_SHARE = 8  # one slot in so many goes to the newest spans, whatever their worth
_WORTH_PER_TURN = 1e-4  # so that in the end even a prized span gives way
_READ_HEADS = 4
# Cosines above which two tokens count as related, as forms of one word, and as the same.
_LIKENESS_FLOORS = (0.2, 0.5, 0.9)
_TIME_FEATURES = 6
_ENCODED_AT_ONCE = 48


class Slots(NamedTuple):
    """The columns of a memory, whose slots run from the newest to the oldest, and then the empty ones.

    A memory is one float32 tensor, which holds token ids and turn numbers exactly.
    """

    keys: Tensor  # (..., d)
    ids: Tensor  # (..., l), padded with NO_TOKEN
    turn: Tensor  # (...): how many turns were done when it was said
    worth: Tensor  # (...): the log-odds that a later turn will need it

    @classmethod
    def of(cls, memory: Tensor, span_tokens: int) -> "Slots":
        keys, ids, turn, worth = memory.split([memory.shape[-1] - span_tokens - 2, span_tokens, 1, 1], dim=-1)
        return cls(keys, ids.long() + NO_TOKEN, turn[..., 0], worth[..., 0])

    def packed(self) -> Tensor:
        """(..., d + l + 2). An empty slot is all zeros, so padding a memory adds empty slots."""
        columns = (self.keys, self.ids - NO_TOKEN, self.turn[..., None], self.worth[..., None])
        return torch.cat([column.float() for column in columns], dim=-1)

    @property
    def held(self) -> Tensor:
        return self.ids[..., 0] != NO_TOKEN


def survivors(spans: Slots, slots: int) -> Tensor:
    """Eq. 8 with a gate of 0 or 1: the places, in order, of those of one dialogue's spans that keep a slot.

    A span's rank never changes, so choosing after every turn and choosing once from all of them come to the same.
    """
    rank = spans.worth.double().sigmoid() + _WORTH_PER_TURN * spans.turn.double()
    rank[: max(1, slots // _RECENT_SHARE)] = torch.inf
    return rank.argsort(descending=True, stable=True)[:slots].sort().values


class SpanEncoder(nn.Module):
    """Eq. 5 for a span or a question: one transformer layer, and an attention pool with several heads."""

    def __init__(self, *, dim: int, heads: int) -> None:
        super().__init__()
        # Word order comes from a convolution, not a position table, so a question may have any length.
        self.neighbours = nn.Conv1d(dim, dim, kernel_size=5, padding=2, groups=heads)
        self.attention = Attention(query_dim=dim, dim=dim, heads=heads)
        self.mlp = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 2 * dim), nn.GELU(), nn.Linear(2 * dim, dim))
        self.norm = nn.LayerNorm(dim)
        self.pool = nn.Linear(dim, heads)

    def forward(self, words: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """(b, t, d), (b, t) -> the encoded words (b, t, d), and one vector for them all (b, d)"""
        text = words * mask[..., None]
        text = text + nn.functional.gelu(self.neighbours(text.mT).mT)
        text = text + self.attention(text, text, mask)
        text = self.norm(text + self.mlp(text))
        weights = self.pool(text).masked_fill(~mask[..., None], -1e4).softmax(dim=1)  # (b, t, h)
        by_head = rearrange(text, "b t (h c) -> b t h c", h=weights.shape[-1])
        return text, (weights[..., None] * by_head).sum(dim=1).flatten(1)


class Read(NamedTuple):
    need: Tensor  # (b, n): the log-odds that the answer needs each slot
    features: Tensor  # (b, n, READ_WIDTH)
    context: Tensor  # (b, d): the question, with what it refers to
    looks_back: Tensor  # (b,): the log-odds that it is about the picture before the one in view


class _Compare(nn.Module):
    """Each slot beside its neighbours, the newer slots and all of them, so that a correction can beat a fact."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(READ_WIDTH)
        self.offer = nn.Linear(READ_WIDTH, READ_WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(5 * READ_WIDTH, 2 * READ_WIDTH), nn.GELU(), nn.Linear(2 * READ_WIDTH, READ_WIDTH)
        )

    def forward(self, slots: Tensor, held: Tensor) -> Tensor:
        own = self.norm(slots) * held[..., None]
        so_far = (F.relu(self.offer(own)) * held[..., None]).cummax(dim=1).values
        others = [_from_newer(own), F.pad(own, (0, 0, -1, 1)), _from_newer(so_far), so_far[:, -1:].expand_as(own)]
        return slots + self.mlp(torch.cat([own, *others], dim=-1))


def _from_newer(slots: Tensor) -> Tensor:
    return F.pad(slots, (0, 0, 1, 0))[:, :-1]


class SpanRead(nn.Module):
    """Eqs. 9-13. A slot is judged by the words that it shares with the question, its key, and when it was said.

    Shared words are found in the backbone's own embeddings, so a word never trained on counts like any other.
    """

    def __init__(self, *, dim: int) -> None:
        super().__init__()
        self.word_weights = nn.Linear(dim, _READ_HEADS)
        self.query = nn.Linear(dim, 2 * READ_WIDTH)  # Eq. 9
        self.key = nn.Linear(dim, 2 * READ_WIDTH)  # Eq. 10
        self.evidence = nn.Linear(4 * _READ_HEADS * len(_LIKENESS_FLOORS) + _TIME_FEATURES, READ_WIDTH)
        self.comparisons = nn.ModuleList(_Compare() for _ in range(2))
        self.norm = nn.LayerNorm(READ_WIDTH)
        self.need = nn.Linear(READ_WIDTH, 1)
        self.attention = nn.Linear(READ_WIDTH, 2)
        self.context = nn.Sequential(nn.Linear(3 * dim, 2 * dim), nn.GELU(), nn.Linear(2 * dim, dim))
        self.looks_back = nn.Sequential(nn.Linear(dim + 2 * READ_WIDTH, dim), nn.GELU(), nn.Linear(dim, 1))

    def forward(
        self,
        *,
        words: Tensor,
        question: Tensor,
        mask: Tensor,
        likeness: Tensor,
        keys: Tensor,
        held: Tensor,
        ages: Tensor,
        before_picture: Tensor,
    ) -> Read:
        """`words` (b, t, d), `question` (b, d) and `mask` (b, t) describe the question.

        `likeness` (b, t, n) is the best cosine of each of its tokens in each slot. `keys` are (b, n, d). `ages` (b, n)
        count turns from 1, and `before_picture` (b, n) marks what was said before the picture in view arrived.
        """
        timing = _timing(ages, before_picture, held).to(keys)
        evidence = torch.cat([self._overlap(words, mask, likeness, held), timing], dim=-1)
        asked, asked_alone = self.query(question)[:, None].chunk(2, dim=-1)
        said, said_alone = self.key(keys).chunk(2, dim=-1)
        slots = self.evidence(evidence) + asked * said + asked_alone + said_alone
        for compare in self.comparisons:
            slots = compare(slots, held)
        slots = self.norm(slots)
        # Eq. 12, with one more place, for a question that refers to nothing.
        logits = self.attention(slots).masked_fill(~held[..., None], -1e4)
        attention = F.pad(logits, (0, 0, 0, 1)).softmax(dim=1)[:, :-1].mT  # (b, 2, n)
        referred = attention @ keys  # Eq. 13
        context = self.context(torch.cat([question, referred.flatten(1)], dim=-1))
        context = context + question + referred.sum(dim=1)  # so that words learnt in a question count in a span too
        looks_back = self.looks_back(torch.cat([question, (attention @ slots).flatten(1)], dim=-1))
        return Read(self.need(slots)[..., 0], slots, context, looks_back[:, 0])

    def _overlap(self, words: Tensor, mask: Tensor, likeness: Tensor, held: Tensor) -> Tensor:
        """How much of the question each slot covers, and how far it is behind the best, (b, n, features)."""
        floors = likeness.new_tensor(_LIKENESS_FLOORS)
        matches = ((likeness[..., None] - floors) / (1 - floors)).clamp(min=0) * held[:, None, :, None]  # (b, t, n, k)
        rare = matches * matches.sum(dim=2, keepdim=True).clamp(min=1).rsqrt()  # a word in every slot tells little
        weights = self.word_weights(words).masked_fill(~mask[..., None], -1e4).softmax(dim=1)  # (b, t, h)
        covered = 4 * torch.einsum("bth,btnk->bnhk", weights, torch.cat([matches, rare], -1).to(weights)).flatten(2)
        return torch.cat([covered, 2 * (covered - covered.amax(dim=1, keepdim=True))], dim=-1)


def _timing(ages: Tensor, before_picture: Tensor, held: Tensor) -> Tensor:
    """(b, n, _TIME_FEATURES). All level off, so turn 1,000 looks like the longest dialogues trained on."""
    ages = ages.clamp(min=1)
    same_turn = F.pad((ages[:, 1:] == ages[:, :-1]) & held[:, 1:], (1, 1))
    features = (ages == 1, 2 / ages, 2 * (-ages / 8).exp(), before_picture, same_turn[:, :-1], same_turn[:, 1:])
    return torch.stack([feature.float() for feature in features], dim=-1)


class SpanVCMU(nn.Module):
    """The VCMU in its span form: a slot keeps a sentence whole, and what is learned is which to keep and to recall."""

    def __init__(self, *, dim: int) -> None:
        super().__init__()
        self.encoder = SpanEncoder(dim=dim, heads=HEADS)
        self.worth = nn.Linear(dim, 1)
        self.read = SpanRead(dim=dim)

    def encode(self, words: Tensor, rows: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 5 for texts given as `rows` (b, t) of `words` (u, d): their words (b, t, d), and their keys (b, d)."""
        order = mask.sum(dim=1).argsort(stable=True)
        encoded, keys = [], []
        for group in order.split(_ENCODED_AT_ONCE):  # of like lengths, since most texts fill a third of the longest
            length = max(1, int(mask[group[-1]].sum()))
            text, key = self.encoder(F.embedding(rows[group, :length], words), mask[group, :length])
            encoded.append(F.pad(text, (0, 0, 0, rows.shape[1] - length)))
            keys.append(key)
        back = order.argsort()
        return torch.cat(encoded).index_select(0, back), torch.cat(keys).index_select(0, back)
