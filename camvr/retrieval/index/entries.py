"""A picture to embed, and the two digests by which a store knows it again."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from PIL import Image

DIGEST_BYTES = 16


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
