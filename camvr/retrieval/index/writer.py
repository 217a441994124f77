"""The one process that may change a store. Vectors and records are only ever appended, or copied to new files."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from camvr.encoders.base import EncoderIdentity
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import require_unused
from camvr.plumbing.walking import LOCK, MANIFEST
from camvr.retrieval.index import approximate
from camvr.retrieval.index.store import PART_NAME, RECORD, VECTOR, Damaged, Manifest, Part, Snapshot, Table, synced

logger = logging.getLogger(__name__)

# A kill costs the work since the last commit.
_COMMIT_SECONDS = 2
_COMMIT_VECTORS = 512
_COPY_ROWS = 8192


def require_store_or_unused(folder: Path, flag: str) -> None:
    # The lock is made first, so it also marks a store whose first writer has not committed yet.
    try:
        require_unused(folder, flag)
    except InputError:
        if not (folder / MANIFEST).is_file() and not (folder / LOCK).is_file():
            raise


@contextmanager
def writing(folder: Path, encoder: EncoderIdentity, root: str | None) -> Iterator["Writer"]:
    """Wait for the lock, and make the store if there is none. What was added is kept however the block ends."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        logger.info("Waiting for another process that is writing to %s.", folder)
        lock.acquire()
    try:
        manifest = Manifest.read(folder)
        if manifest is None:
            (manifest := Manifest.empty(encoder, root)).write(folder)
        if (manifest.root is None) != (root is None):
            held = "a cache of embeddings, not an index" if root else "an index, not a cache of embeddings"
            raise InputError(f"{folder}: holds {held}. Choose another folder.")
        manifest.require_encoder(encoder, folder)
        writer = Writer(folder, manifest)
        try:
            yield writer
        finally:
            writer.flush()
    finally:
        lock.release()


class Writer:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self._vectors: list[np.ndarray] = []
        self._records: list[tuple[bytes, bytes, int]] = []
        self._flushed = time.monotonic()
        try:
            stored = self.snapshot()
        except Damaged:
            logger.warning("%s is damaged. What is whole is kept, and the rest is made again.", folder)
            self._salvage()
            stored = self.snapshot()
        self.by_stamp, self.by_content = stored.slots_by("stamp"), stored.slots_by("content")
        self._sweep()

    def snapshot(self) -> Snapshot:
        self.flush()
        return Snapshot(self.folder, self.manifest)

    def add(self, stamp: bytes, content: bytes, vector: np.ndarray | None = None) -> int:
        """The picture's slot. Content that the store has already needs no vector."""
        if content not in self.by_content:
            slot = self.manifest.vectors.rows + len(self._vectors)
            self._vectors.append(np.asarray(vector, VECTOR).reshape(self.manifest.encoder.dim))
            self.by_content[content] = slot
        slot = self.by_stamp[stamp] = self.by_content[content]
        self._records.append((stamp, content, slot))
        return slot

    def flush_if_due(self) -> None:
        if len(self._vectors) >= _COMMIT_VECTORS or time.monotonic() - self._flushed >= _COMMIT_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Keep what was added, for a later run. Searches do not see it before `publish`."""
        # Taken first, so that the flush which follows a Ctrl-C in this one writes nothing twice.
        vectors, records, self._vectors, self._records = self._vectors, self._records, [], []
        if records:
            self.commit(
                vectors=self._append(self.manifest.vectors, np.array(vectors, VECTOR)),
                records=self._append(self.manifest.records, np.array(records, RECORD)),
            )
        self._flushed = time.monotonic()

    def publish(
        self, slots: Mapping[str, int], approximate_from: int, away: Mapping[str, int] | None = None, **changes: Any
    ) -> None:
        """Make these keys the index, in one step. This ends the writing, since slots may be numbered anew.

        The vectors of the keys that are `away` are kept and not searched. No other vector stays on disk.
        """
        stored, manifest, away = self.snapshot(), replace(self.manifest, **changes), away or {}
        used = np.unique(np.fromiter(chain(slots.values(), away.values()), np.int64))
        if is_copied := len(used) < len(stored.vectors):
            manifest = self._copy(manifest, stored.vectors, stored.records, used)
            slots, away = (
                dict(zip(own, used.searchsorted(list(own.values())).tolist(), strict=True)) for own in (slots, away)
            )
        if is_copied or slots != rows_in(stored):
            manifest = replace(manifest, table=Table.write(self.folder, slots))
        if is_copied or not away or away != away_in(stored):
            manifest = replace(manifest, away=Table.write(self.folder, away, "away") if away else None)
        if self.manifest.faiss or len(slots) >= approximate_from:
            manifest = approximate.updated(Snapshot(self.folder, manifest))
        self.commit(manifest)
        self._sweep()

    def commit(self, manifest: Manifest | None = None, **changes: Any) -> None:
        if (manifest := replace(manifest or self.manifest, **changes)) != self.manifest:
            manifest.write(self.folder)
            self.manifest = manifest

    def _append(self, part: Part, rows: np.ndarray) -> Part:
        if len(rows):
            with synced(self.folder / part.file, "ab") as file:
                file.truncate(part.rows * rows[:1].nbytes)  # what a killed run left, which no reader has mapped
                file.write(rows.tobytes())
        return replace(part, rows=part.rows + len(rows))

    def _copy(self, manifest: Manifest, vectors: np.ndarray, records: np.ndarray, kept: np.ndarray) -> Manifest:
        """New files with only the `kept` slots, which are sorted, and with no table."""
        fresh = replace(Manifest.empty(manifest.encoder, manifest.root), away_since=manifest.away_since)
        pieces = (vectors[kept[start : start + _COPY_ROWS]] for start in range(0, len(kept), _COPY_ROWS))
        copied = replace(Part.write(self.folder, "vectors", len(kept), pieces), crc32=None)
        records = records[np.isin(records["slot"], kept)]
        records["slot"] = kept.searchsorted(records["slot"])
        return replace(fresh, vectors=copied, records=self._append(fresh.records, records))

    def _salvage(self) -> None:
        vectors = self._whole_rows(self.manifest.vectors, VECTOR, self.manifest.encoder.dim)
        records = self._whole_rows(self.manifest.records, RECORD)
        mended = self._copy(self.manifest, vectors, records, np.arange(len(vectors)))
        self.commit(mended, away=self.manifest.away if len(vectors) == self.manifest.vectors.rows else None)

    def _whole_rows(self, part: Part, dtype: np.dtype, *width: int) -> np.ndarray:
        path = self.folder / part.file
        rows = path.stat().st_size // (dtype.itemsize * int(np.prod(width))) if path.exists() else 0
        return part.map(self.folder, dtype, (min(rows, part.rows), *width))

    def _sweep(self) -> None:
        for path in self.folder.iterdir():
            is_ours = PART_NAME.fullmatch(path.name) or path.name.startswith(f".{MANIFEST}.")
            if is_ours and path.name not in self.manifest.files():
                with suppress(PermissionError):  # Windows keeps a file that is mapped; a later run takes it
                    path.unlink()


def rows_in(stored: Snapshot) -> dict[str, int]:
    return stored.table.slots_by_key() if stored.table else {}


def away_in(stored: Snapshot) -> dict[str, int]:
    """If their table is damaged, these pictures are only encoded again when they come back."""
    with suppress(Damaged):
        if stored.manifest.away:
            return Table(stored.folder, stored.manifest.away).slots_by_key()
    return {}
