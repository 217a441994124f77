"""The rows of an index: each one's key, and the slot that holds its vector. Copies of a file share a slot."""

import os
from bisect import bisect_left
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from camvr.retrieval.index.manifest import Damaged, Part

_NUMBER = np.dtype("<i8")


class Table:
    """Sorted by the keys' bytes and read in place, so that opening decodes no key."""

    def __init__(self, folder: Path, part: Part) -> None:
        content, count = part.verify(folder, part.map(folder)), part.rows
        split = (2 * count + 1) * _NUMBER.itemsize
        if not count or split > len(content):
            raise Damaged(folder / part.file)
        numbers, self._text = content[:split].view(_NUMBER), content[split:]
        self.slots, self._starts = numbers[:count], numbers[count:]
        if self._starts[-1] != len(self._text):
            raise Damaged(folder / part.file)

    @staticmethod
    def write(folder: Path, slots: Mapping[str, int], kind: str = "table") -> Part:
        keys = sorted(slots, key=os.fsencode)
        texts = [os.fsencode(key) + b"\0" for key in keys]
        starts = np.cumsum([0, *map(len, texts)], dtype=_NUMBER)
        pieces = np.array([slots[key] for key in keys], _NUMBER), starts, b"".join(texts)
        return Part.write(folder, kind, len(keys), pieces)

    def __len__(self) -> int:
        return len(self.slots)

    def _bytes(self, row: int) -> bytes:
        return self._text[self._starts[row] : self._starts[row + 1] - 1].tobytes()

    def key(self, row: int) -> str:
        return os.fsdecode(self._bytes(range(len(self))[row]))

    @cached_property
    def keys(self) -> list[str]:
        return os.fsdecode(self._text[:-1].tobytes()).split("\0")

    def slots_by_key(self) -> dict[str, int]:
        return dict(zip(self.keys, self.slots.tolist(), strict=True))

    def find(self, key: str) -> int | None:
        row = bisect_left(range(len(self)), os.fsencode(key), key=self._bytes)
        return row if row < len(self) and self.key(row) == key else None

    @cached_property
    def _by_slot(self) -> tuple[np.ndarray, np.ndarray]:
        rows = np.argsort(self.slots, kind="stable")
        return rows, self.slots[rows]

    def rows_at(self, slots: np.ndarray) -> np.ndarray:
        """In order. A slot whose files are gone has none."""
        rows, ordered = self._by_slot
        firsts = ordered.searchsorted(slots)
        counts = ordered.searchsorted(slots, "right") - firsts
        return np.sort(rows[np.repeat(firsts - counts.cumsum() + counts, counts) + np.arange(counts.sum())])
