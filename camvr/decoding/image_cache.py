"""Keeps what has been computed from a picture's grid or a prompt, for the dialogue's later turns."""

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from camvr.backbones import Backbone
from camvr.plumbing.cache import ByteCache

DEFAULT_LIMIT = 2**30  # two pictures' keys and values for LLaVA-1.5-13B, and some 500 for SmolVLM-256M


class _Entry(NamedTuple):
    owners: list[weakref.ref[Any]]
    value: Tensor
    note: Any = None

    @property
    def nbytes(self) -> int:
        return self.value.nbytes

    def is_gone(self) -> bool:
        """If so, another object may have come to have the id in its key."""
        return any(owner() is None for owner in self.owners)


class ImageCache(ByteCache[_Entry]):
    """An entry also goes when no state holds its grids or its thread."""

    def once(self, grids: Sequence[Tensor], what: Hashable, make: Callable[[], Tensor]) -> Tensor:
        key = (what, *map(id, grids))
        return (self._live(key) or self._keep(key, grids, make())).value

    def projected(self, backbone: Backbone, grid: Tensor) -> Tensor:
        """One picture's ungated tokens. A copy, since an entry that is its own grid would keep that alive."""
        return self.once([grid], "tokens", lambda: backbone.project([grid])[0].clone())

    def last_turn(self, thread: object) -> tuple[Any, Tensor] | None:
        """What `keep_turn` was last given for this dialogue."""
        return (entry.note, entry.value) if (entry := self._live(id(thread))) else None

    def keep_turn(self, thread: object, note: Any, value: Tensor) -> None:
        self._keep(id(thread), [thread], value, note)

    def _live(self, key: Hashable) -> _Entry | None:
        return entry if (entry := self.get(key)) and not entry.is_gone() else None

    def _keep(self, key: Hashable, owners: Sequence[object], value: Tensor, note: Any = None) -> _Entry:
        self.clear(_Entry.is_gone)
        return self.put(key, _Entry(list(map(weakref.ref, owners)), value, note))
