"""Slots that each hold one span of a dialogue, token for token, under a learned key."""

from typing import NamedTuple

import torch
from torch import Tensor

NO_TOKEN = -1

_RECENT_SHARE = 8  # one slot in so many goes to the newest spans, whatever their worth
_WORTH_PER_TURN = 1e-4  # so that in the end even a prized span gives way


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
