"""`camvr_index.json`: which files make up a store, and how much of each counts. Replacing it is the only commit."""

import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, BinaryIO, get_origin

import numpy as np

from camvr.backbones.encoders import EncoderIdentity
from camvr.errors import InputError, check_format_version
from camvr.files import read_json, staged

FORMAT_VERSION = 2
MANIFEST = "camvr_index.json"
LOCK = "camvr_index.lock"
PART_NAME = re.compile(r"(vectors|records|table|faiss|away)-[0-9a-f]{8}\.bin")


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
