"""A cache that is limited in bytes."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterable
from threading import RLock
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


def whole(value: Any) -> Iterable[tuple[object, int]]:
    return [(value, value.nbytes)]


class ByteCache(Generic[Value]):
    """Past `limit` bytes, the least recently used values go.

    `parts` gives the objects that take room in a value, with their bytes. One that several values hold counts once.
    """

    def __init__(self, limit: int, parts: Callable[[Value], Iterable[tuple[object, int]]] = whole) -> None:
        self.limit, self.size, self._parts = limit, 0, parts
        self._values: OrderedDict[Hashable, Value] = OrderedDict()
        self._holders: Counter[int] = Counter()
        self._lock = RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.limit, self._parts)  # a copy of a model starts with none

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def put(self, key: Hashable, value: Value) -> Value:
        """Gives the value back. One that is larger than the limit is not kept, since it would push all others out."""
        with self._lock:
            self._remove(key)
            if sum((sizes := self._sizes(value)).values()) <= self.limit:
                self._values[key] = value
                self.size += sum(size for part, size in sizes.items() if part not in self._holders)
                self._holders.update(sizes.keys())
            while self.size > self.limit:
                self._remove(next(iter(self._values)))
        return value

    def clear(self, which: Callable[[Value], bool] = lambda _: True) -> None:
        with self._lock:
            for key in [key for key, value in self._values.items() if which(value)]:
                self._remove(key)

    def _sizes(self, value: Value) -> dict[int, int]:
        return {id(part): size for part, size in self._parts(value)}

    def _remove(self, key: Hashable) -> None:
        for part, size in self._sizes(self._values.pop(key)).items() if key in self._values else ():
            self._holders[part] -= 1
            if not self._holders[part]:
                del self._holders[part]
                self.size -= size
