"""Decides which of a memory's spans a question needs (Eqs. 9-13)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

READ_WIDTH = 64

_HEADS = 4
# Cosines above which two tokens count as related, as forms of one word, and as the same.
_LIKENESS_FLOORS = (0.2, 0.5, 0.9)
_TIME_FEATURES = 6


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
    """A slot is judged by the words that it shares with the question, by its key, and by when it was said.

    Shared words are found in the backbone's own embeddings, so a word never trained on counts like any other.
    """

    def __init__(self, *, dim: int) -> None:
        super().__init__()
        self.word_weights = nn.Linear(dim, _HEADS)
        self.query = nn.Linear(dim, 2 * READ_WIDTH)  # Eq. 9
        self.key = nn.Linear(dim, 2 * READ_WIDTH)  # Eq. 10
        self.evidence = nn.Linear(4 * _HEADS * len(_LIKENESS_FLOORS) + _TIME_FEATURES, READ_WIDTH)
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
