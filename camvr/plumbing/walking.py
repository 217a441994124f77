"""Finds the pictures in a folder."""

import os
from collections import deque
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from tqdm import tqdm

from camvr.plumbing.errors import InputError

MANIFEST, LOCK = "camvr_index.json", "camvr_index.lock"  # either marks a folder as an index

_PICTURES = {"avif", "bmp", "gif", "jfif", "jp2", "jpe", "jpeg", "jpg", "mpo", "pbm", "pgm", "png", "pnm", "ppm"}
_PICTURES |= {"heic", "heif", "hif", "tga", "tif", "tiff", "webp"}
_RAW = {"3fr", "arw", "cr2", "cr3", "crw", "dng", "nef", "nrw", "orf", "pef", "raf", "raw", "rw2", "srw", "x3f"}
_UNSUPPORTED = dict.fromkeys(_RAW, "camera RAW") | {"jxl": "JPEG XL"}
_HIDDEN = {"@eaDir", "#recycle", "$RECYCLE.BIN", "__MACOSX", "System Volume Information"}  # thumbnails and waste


@dataclass
class Listing:
    """Keys are paths from the root, with forward slashes."""

    pictures: list[str] = field(default_factory=list)
    unsupported: dict[str, str] = field(default_factory=dict)  # key: reason
    closed: dict[str, str] = field(default_factory=dict)  # folders and links that may hold pictures, out of reach
    folders: dict[str, bool] = field(default_factory=dict)  # whether each has anything but hidden files
    other_files: int = 0
    hidden: int = 0

    def add_file(self, key: str) -> None:
        extension = key.rpartition(".")[2].lower() if "." in key else ""
        if extension in _PICTURES:
            self.pictures.append(key)
        elif extension in _UNSUPPORTED:
            self.unsupported[key] = f"is {_UNSUPPORTED[extension]}, which camvr does not decode. Export it as JPEG."
        else:
            self.other_files += 1

    def is_out_of_reach(self, key: str) -> bool:
        while key and key not in self.closed:
            key = key.rpartition("/")[0]
        return bool(key)

    def gap_at(self, key: str) -> str | None:
        """The highest folder above that picture which is missing or empty, as the place of an unmounted drive is."""
        folders = accumulate(key.split("/")[:-1], lambda parent, name: f"{parent}/{name}")
        return next((folder for folder in folders if not self.folders.get(folder)), None)


def walk(root: Path) -> Listing:
    """Links are followed, and each folder is entered once: by its own name, if it has one under the root.

    A subfolder that is an index is passed over.
    """
    listing, waiting = Listing(), deque([""])
    seen = {_identity(parent) for parent in root.parents}  # a link upwards would bring in the root's neighbours
    with tqdm(desc="Listing", unit="file", delay=2) as bar:
        while waiting:
            folder = waiting.popleft()
            try:
                identity = _identity(root / folder)
                if folder and identity in seen:
                    continue
                seen.add(identity)
                with os.scandir(root / folder) as found:
                    entries = sorted(found, key=lambda entry: entry.name)
            except OSError as error:
                if not folder:
                    raise InputError(f"{root}: cannot be listed ({error.strerror}). Check its permissions.") from error
                listing.closed[folder] = f"cannot be listed ({error.strerror}). Check its permissions."
                continue
            if folder and any(entry.name in (MANIFEST, LOCK) for entry in entries):
                continue
            listing.folders[folder] = not all(map(_is_hidden, entries))
            for entry in entries:
                _sort(entry, f"{folder}/{entry.name}" if folder else entry.name, listing, waiting)
            bar.update(len(entries))
    listing.pictures.sort()
    return listing


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino


def _is_hidden(entry: os.DirEntry[str]) -> bool:
    return entry.name.startswith(".") or entry.name in _HIDDEN


def _sort(entry: os.DirEntry[str], key: str, listing: Listing, waiting: deque[str]) -> None:
    if _is_hidden(entry):
        listing.hidden += 1
        return
    try:
        if entry.is_symlink():
            entry.stat()
        if not entry.is_dir():
            listing.add_file(key)
        elif entry.is_symlink():
            waiting.append(key)
        else:
            waiting.appendleft(key)
    except OSError as error:
        listing.closed[key] = f"is a link that cannot be followed ({error.strerror}). Mend or delete it."
