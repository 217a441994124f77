"""The decoder's key-value cache for a batch whose rows come and go."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import Cache
from transformers.cache_utils import DynamicLayer

_SPARE_TOKENS = 64


class RoomyLayer(DynamicLayer):
    """Writes into spare room. The stock layer copies itself for every token, which on a CPU outweighs the model."""

    _room: Sequence[Tensor] = ()

    def hold(self, keys: Tensor, values: Tensor, length: int) -> None:
        """Take these as the room, (b, heads, at least length, d) each, with their first `length` places filled."""
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
        self._room = (keys, values)
        self.keys, self.values = keys[:, :, :length], values[:, :, :length]

    def update(self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        new, start = (key_states, value_states), self.get_seq_length()
        end, room = start + key_states.shape[2], self._room
        if not room or end > room[0].shape[2]:
            room = [states.new_empty(*states.shape[:2], end + _SPARE_TOKENS, states.shape[3]) for states in new]
            for larger, old in zip(room, self._room, strict=False):
                larger[:, :, :start] = old[:, :, :start]
        for place, states in zip(room, new, strict=True):
            place[:, :, start:end] = states
        self.hold(room[0], room[1], end)
        return room[0][:, :, :end], room[1][:, :, :end]


def roomy_cache() -> Cache:
    return Cache(layer_class_to_replicate=RoomyLayer)


def layers_of(cache: Cache) -> list[tuple[Tensor, Tensor]]:
    layers: Any = cache.layers
    return [(layer.keys, layer.values) for layer in layers]


def joined_cache(parts: Sequence[Iterable[Any]], coming: int = 0) -> Cache:
    """One batch of all the parts' rows, padded on the left, with room for `coming` tokens and some more.

    A part gives keys and values for each layer, (rows, heads, length, d).
    """
    layers = []
    for pairs in zip(*parts, strict=True):
        length, sizes = max(keys.shape[2] for keys, _ in pairs), [len(keys) for keys, _ in pairs]
        room = []
        for tensors in zip(*pairs, strict=True):
            _, heads, _, width = tensors[0].shape
            room.append(tensors[0].new_empty(sum(sizes), heads, length + coming + _SPARE_TOKENS, width))
            for place, tensor in zip(room[-1].split(sizes), tensors, strict=True):
                start = length - tensor.shape[2]
                place[:, :, start:length] = tensor
                if start:
                    place[:, :, :start] = 0  # masked, but a stray NaN would still spread
        layers.append(RoomyLayer())
        layers[-1].hold(room[0], room[1], length)
    return Cache(layers=list(layers))


@dataclass
class Running:
    """Rows that are part-way through the decoder."""

    cache: Cache
    mask: Tensor  # (b, length), on the CPU, so that reading it waits for no GPU
    positions: Tensor  # (..., b, 1): of each row's last token
    logits: Tensor  # (b, vocabulary): for its next


def _drained(cache: Cache, rows: Any, start: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Each layer is let go as it is given, so that a large cache is never there twice."""
    layers: Any = cache.layers
    while layers:
        layer = layers.pop(0)
        yield layer.keys[rows, :, start:], layer.values[rows, :, start:]


def regroup(parts: Sequence[tuple[Running, Sequence[int]]]) -> Running:
    """These rows of each part as one batch, without the leading places that none of them uses. It uses them up."""
    if len(parts) == 1 and len(parts[0][1]) == len(parts[0][0].mask):
        return parts[0][0]
    caches, masks, positions, logits = [], [], [], []
    for part, rows in parts:
        chosen: Any = slice(None) if len(rows) == len(part.mask) else torch.tensor(rows)
        start = int(part.mask[chosen].argmax(dim=1).min())
        caches.append(_drained(part.cache, chosen, start))
        masks.append(part.mask[chosen, start:])
        positions.append(part.positions[..., chosen, :])
        logits.append(part.logits[chosen])
    length = max(mask.shape[1] for mask in masks)
    axes = max((one.shape[:-2] for one in positions), key=len)  # Qwen gives text alone one axis, and pictures four
    return Running(
        joined_cache(caches),
        torch.cat([F.pad(mask, (length - mask.shape[1], 0)) for mask in masks]),
        torch.cat([one.expand(*axes, -1, -1) for one in positions], dim=-2),
        torch.cat(logits),
    )
