"""Keeps what has been computed from a picture's grid or a prompt, for the dialogue's later turns."""

import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from torch import Tensor

DEFAULT_LIMIT = 2**30  # two pictures' keys and values for LLaVA-1.5-13B, and some 500 for SmolVLM-256M


class _Entry(NamedTuple):
    grids: list[weakref.ref[Any]]
    value: Tensor
    note: Any = None

    @property
    def is_alive(self) -> bool:
        return all(grid() is not None for grid in self.grids)


class ImageCache:
    """An entry goes when no state holds its grids or its thread, or as the least recent past `limit` bytes."""

    def __init__(self, limit: int = DEFAULT_LIMIT) -> None:
        self.limit = limit
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.limit,)  # a copy of a model starts with none

    @property
    def size(self) -> int:
        return sum(entry.value.nbytes for entry in list(self._entries.values()))

    def clear(self) -> None:
        self._entries.clear()

    def get(self, grids: Sequence[Tensor], what: Hashable, make: Callable[[], Tensor]) -> Tensor:
        key = (what, *map(id, grids))
        entry = self._entries.pop(key, None)
        if entry is not None and entry.is_alive:  # or else another tensor has come to have that id
            self._entries[key] = entry
            return entry.value
        self._entries[key] = entry = _Entry([weakref.ref(grid) for grid in grids], make())
        self._shrink()
        return entry.value

    def last_turn(self, thread: object) -> tuple[Any, Tensor] | None:
        """What `keep_turn` was last given for this dialogue."""
        entry = self._entries.get(id(thread))
        return (entry.note, entry.value) if entry and entry.is_alive else None

    def keep_turn(self, thread: object, note: Any, value: Tensor) -> None:
        self._entries.pop(id(thread), None)
        self._entries[id(thread)] = _Entry([weakref.ref(thread)], value, note)
        self._shrink()

    def _shrink(self) -> None:
        kept = 0
        for key, entry in list(self._entries.items())[::-1]:
            if entry.is_alive and kept + entry.value.nbytes <= self.limit:
                kept += entry.value.nbytes
            else:
                self._entries.pop(key, None)
