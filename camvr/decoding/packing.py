"""Lays out a batch's rows as prefix trees, so that tokens with the same past go through the decoder once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

_BREAK_EVEN = 2048  # roughly the width at which dense attention costs as much as the rest of a layer
_WIDTH_STEP = 1.02


def takes_tree_mask(config: Any) -> bool:
    """Whether a decoder obeys a 4D mask, and has no window of its own that the mask would replace."""
    return config._attn_implementation in ("sdpa", "eager") and not getattr(config, "sliding_window", None)


@dataclass(frozen=True)
class Packing:
    """Rows (b, length) as lanes (n, width). A lane holds trees depth first, and is padded on the right."""

    sources: Tensor  # (n, width): the token in each slot, as an index into the flattened rows; -1 for padding
    ends: Tensor  # (n, width): where each slot's subtree ends in its lane
    slots: Tensor  # (b, length): the slot of each token, as an index into the flattened lanes; -1 for padding

    def take(self, rows: Tensor, padding: int) -> Tensor:
        """(..., b, length) -> (..., n, width)"""
        return rows.flatten(-2)[..., self.sources].masked_fill(self.sources < 0, padding)

    def take_marked(self, values: Tensor, marked: Tensor) -> Tensor:
        """From one value for each marked token of the rows to one for each marked slot of the lanes."""
        ranks = marked.flatten().cumsum(dim=0).view_as(marked) - 1
        return values.index_select(0, self.take(ranks, 0)[self.take(marked, False)].to(values.device))

    def mask(self, dtype: torch.dtype) -> Tensor:
        """Additive, (n, 1, width, width): a slot sees itself and its ancestors."""
        places = torch.arange(self.ends.shape[1], device=self.ends.device)
        sees = (places <= places[:, None]) & (places[:, None] < self.ends[:, None])
        return torch.zeros_like(sees, dtype=dtype).masked_fill_(~sees, torch.finfo(dtype).min)[:, None]

    def find(self, marked: Tensor) -> tuple[Tensor, Tensor]:
        """The slots of these tokens as a mask (n, width), and for each token its rank among those slots."""
        slots, ranks = self.slots[marked].unique(return_inverse=True)
        found = marked.new_zeros(self.sources.numel()).index_fill(0, slots, True)
        return found.view_as(self.sources), ranks


def pack(keys: Tensor, lengths: Sequence[int]) -> Packing:
    """`keys` (b, length) is padded on the left, and equal only where two tokens are the same input."""
    length = keys.shape[1]
    rows = [row[length - size :] for row, size in zip(keys.tolist(), lengths, strict=True)]
    order = sorted(range(len(rows)), key=rows.__getitem__)  # depth first: a row shares most with the one before
    shared = [0, *(common_length(rows[before], rows[after]) for before, after in pairwise(order))]
    starts, width = _cheapest_cut([lengths[row] for row in order], shared)
    sources = torch.full((len(starts), width), -1)
    ends = torch.arange(1, width + 1).repeat(len(starts), 1)  # padding sees itself, so that no softmax is empty
    slots = torch.full(keys.shape, -1)
    for lane, (start, stop) in enumerate(pairwise([*starts, len(rows)])):
        path, used = torch.arange(0), 0
        for row, common in zip(order[start:stop], [0, *shared[start + 1 : stop]], strict=True):
            new = lengths[row] - common
            sources[lane, used : used + new] = (row + 1) * length + torch.arange(-new, 0)
            path, used = torch.cat([path[:common], used + torch.arange(new)]), used + new
            ends[lane, path] = used
            slots[row, length - len(path) :] = lane * width + path
    return Packing(sources.to(keys.device), ends.to(keys.device), slots.to(keys.device))


def common_length(first: list[int], second: list[int]) -> int:
    differences = (place for place, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differences, min(len(first), len(second)))


def _cut(lengths: Sequence[int], shared: Sequence[int], limit: float) -> tuple[list[int], int]:
    """The first row of each lane, and the widest lane. A row that opens a lane computes its prefix again."""
    starts, sizes = [0], [0]
    for row, (length, common) in enumerate(zip(lengths, shared, strict=True)):
        if sizes[-1] + length - common <= limit:
            sizes[-1] += length - common
        else:
            starts.append(row)
            sizes.append(length)
    return starts, max(sizes)


def _cheapest_cut(lengths: Sequence[int], shared: Sequence[int]) -> tuple[list[int], int]:
    """Wide lanes share more and pad less, but attention grows with their square. Tries the widths in between."""
    limit = float(max(lengths))
    cuts = [_cut(lengths, shared, limit)]
    while len(cuts[-1][0]) > 1:
        limit *= _WIDTH_STEP
        cuts.append(_cut(lengths, shared, limit))
    return min(cuts, key=lambda cut: len(cut[0]) * cut[1] * (_BREAK_EVEN + cut[1]))
