"""The files that an index or a cache is stored in. Replacing the manifest, `camvr_index.json`, commits a change."""

import hashlib
import json
import os
import re
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, get_origin

import numpy as np
from PIL import Image

from camvr.encoders.base import EncoderIdentity
from camvr.plumbing.errors import InputError, check_format_version
from camvr.plumbing.files import read_json, staged
from camvr.plumbing.walking import MANIFEST

FORMAT_VERSION = 2
PART_NAME = re.compile(r"(vectors|records|table|faiss|away)-[0-9a-f]{8}\.bin")

DIGEST_BYTES = 16
VECTOR = np.dtype("<f4")
RECORD = np.dtype([("stamp", f"V{DIGEST_BYTES}"), ("content", f"V{DIGEST_BYTES}"), ("slot", "<i8")])

_TABLE_NUMBER = np.dtype("<i8")


@dataclass(frozen=True)
class ImageEntry:
    """With `prepare`, the key names what it does to the file, such as a crop: another crop needs another key."""

    key: str
    path: Path
    prepare: Callable[[Image.Image], Image.Image] | None = None

    @property
    def variant(self) -> str:
        return "" if self.prepare is None else f"prepared:{self.key}"


class Unreadable(NamedTuple):
    path: str
    reason: str


def _digest(*parts: object) -> bytes:
    return hashlib.sha256("\0".join(map(str, parts)).encode("utf-8", "surrogatepass")).digest()[:DIGEST_BYTES]


def stamp_of(name: str, variant: str, status: os.stat_result) -> bytes:
    """Costs no reading. The change time shows an edit that kept the size and put the modification time back."""
    return _digest(name, variant, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def content_of(path: str | Path, variant: str = "") -> bytes:
    """The same for a file that was renamed, copied or touched."""
    with Path(path).open("rb") as file:
        return _digest(hashlib.file_digest(file, "sha256").hexdigest(), variant)


class Damaged(InputError):
    """A file of the store is missing, cut short or altered. A writer can mend this."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path}: is missing or damaged. Run `camvr index` again, which mends the index.")


@dataclass(frozen=True)
class Part:
    """One file. Those that only grow have no checksum, and may be longer than `rows` says."""

    file: str
    rows: int
    crc32: int | None = None

    @classmethod
    def new(cls, kind: str) -> "Part":
        # A name is never used twice, so a reader cannot take a new file for the one that its manifest meant.
        return cls(f"{kind}-{os.urandom(4).hex()}.bin", 0)

    @classmethod
    def write(cls, folder: Path, kind: str, rows: int, pieces: Iterable[Any]) -> "Part":
        name, checksum = cls.new(kind).file, 0
        with synced(folder / name, "wb") as file:
            for piece in pieces:
                file.write(piece)
                checksum = zlib.crc32(piece, checksum)
        return cls(name, rows, checksum)

    def map(self, folder: Path, dtype: Any = np.uint8, shape: tuple[int, ...] | None = None) -> np.ndarray:
        """Read-only. A map outlives the file's deletion, which is what keeps an open index usable."""
        if shape is not None and 0 in shape:
            return np.empty(shape, dtype)
        try:
            return np.asarray(np.memmap(folder / self.file, dtype, "r", shape=shape))
        except (FileNotFoundError, ValueError) as error:
            raise Damaged(folder / self.file) from error

    def verify(self, folder: Path, content: np.ndarray) -> np.ndarray:
        if zlib.crc32(content.data) != self.crc32:
            raise Damaged(folder / self.file)
        return content


@dataclass(frozen=True)
class Manifest:
    """Which files make up a store, and how much of each counts."""

    encoder: EncoderIdentity
    root: str | None  # None in a cache of embeddings
    vectors: Part
    records: Part
    table: Part | None = None  # None until a first run ends
    faiss: Part | None = None
    faiss_trained_at: int = 0  # how many vectors there were then
    away: Part | None = None  # a table of the pictures whose folders are missing or empty
    away_since: dict[str, float] = field(default_factory=dict)  # for each such folder, in seconds since the epoch

    @classmethod
    def empty(cls, encoder: EncoderIdentity, root: str | None) -> "Manifest":
        return cls(encoder, root, Part.new("vectors"), Part.new("records"))

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        path = folder / MANIFEST
        if not path.is_file():
            return None
        stored = read_json(path)
        check_format_version(stored.pop("format_version", None), FORMAT_VERSION, path)
        try:
            stored.setdefault("away", None)  # format 1 has none
            kinds = [kind for kind in ("vectors", "records", "table", "faiss", "away") if stored[kind] is not None]
            parts = {kind: _checked(Part, stored[kind]) for kind in kinds}
            manifest = _checked(cls, stored | parts | {"encoder": _checked(EncoderIdentity, stored["encoder"])})
            if not all(PART_NAME.fullmatch(part.file) and part.rows >= 0 for part in parts.values()):
                raise TypeError
            if not all(isinstance(since, int | float) for since in manifest.away_since.values()):
                raise TypeError
        except (KeyError, TypeError) as error:
            raise InputError(f"{path}: is not as camvr wrote it. Restore it, or delete its folder.") from error
        return manifest

    def write(self, folder: Path) -> None:
        # ASCII with escapes, since the root's name need not be UTF-8.
        text = json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=2) + "\n"
        with staged(folder / MANIFEST) as scratch, synced(scratch, "wb") as file:
            file.write(text.encode())
        if os.name == "posix":  # the renaming must reach the disk before the old parts are deleted
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def files(self) -> set[str]:
        return {part.file for part in (self.vectors, self.records, self.table, self.faiss, self.away) if part}

    def require_encoder(self, identity: EncoderIdentity, folder: Path) -> None:
        if identity.digest != self.encoder.digest:
            raise InputError(
                f"{folder}: was made with the encoder {self.encoder}, not {identity}, and their vectors cannot be "
                "compared. Use the first, or give the second a folder of its own."
            )


def _checked(kind: Any, values: dict[str, Any]) -> Any:
    made = kind(**values)
    types: dict[str, Any] = {one.name: dict if get_origin(one.type) is dict else one.type for one in fields(kind)}
    if not all(isinstance(getattr(made, name), own) for name, own in types.items()):
        raise TypeError
    return made


@contextmanager
def synced(path: Path, mode: str) -> Iterator[BinaryIO]:
    """A file that is on the disk when the block ends, so that a manifest may name it."""
    file: Any
    with path.open(mode) as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


class Table:
    """The rows of an index: each one's key, and the slot that holds its vector. Copies of a file share a slot.

    They are sorted by the keys' bytes and read in place, so that opening decodes no key.
    """

    def __init__(self, folder: Path, part: Part) -> None:
        content, count = part.verify(folder, part.map(folder)), part.rows
        split = (2 * count + 1) * _TABLE_NUMBER.itemsize
        if not count or split > len(content):
            raise Damaged(folder / part.file)
        numbers, self._text = content[:split].view(_TABLE_NUMBER), content[split:]
        self.slots, self._starts = numbers[:count], numbers[count:]
        if self._starts[-1] != len(self._text):
            raise Damaged(folder / part.file)

    @staticmethod
    def write(folder: Path, slots: Mapping[str, int], kind: str = "table") -> Part:
        keys = sorted(slots, key=os.fsencode)
        texts = [os.fsencode(key) + b"\0" for key in keys]
        starts = np.cumsum([0, *map(len, texts)], dtype=_TABLE_NUMBER)
        pieces = np.array([slots[key] for key in keys], _TABLE_NUMBER), starts, b"".join(texts)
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


class Snapshot:
    """A store as one manifest describes it. It takes no lock, and no later write changes what it holds."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self.vectors = manifest.vectors.map(folder, VECTOR, (manifest.vectors.rows, manifest.encoder.dim))
        self.records = manifest.records.map(folder, RECORD, (manifest.records.rows,))
        self.table = Table(folder, manifest.table) if manifest.table else None
        if self.table and self.table.slots.max() >= len(self.vectors):
            raise Damaged(folder / manifest.vectors.file)
        self.faiss: np.ndarray | None = None
        if manifest.faiss:
            with suppress(Damaged):  # exact search does without it
                self.faiss = manifest.faiss.map(folder)

    @classmethod
    def open(cls, folder: Path) -> "Snapshot | None":
        while manifest := Manifest.read(folder):
            # A writer may commit, and delete the old parts, between the reading of the manifest and their mapping.
            try:
                snapshot = cls(folder, manifest)
            except Damaged:
                if Manifest.read(folder) == manifest:
                    raise
            else:
                if not manifest.faiss or snapshot.faiss is not None or Manifest.read(folder) == manifest:
                    return snapshot
        return None

    def slots_by(self, digest: str) -> dict[bytes, int]:
        """`digest` is "stamp" or "content"."""
        return dict(zip(self.records[digest].tolist(), self.records["slot"].tolist(), strict=True))
