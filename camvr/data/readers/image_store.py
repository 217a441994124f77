"""Finds the file for each way in which a record can give a picture: a path, a URL, or the picture itself."""

import base64
import hashlib
import os
import re
import unicodedata
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from camvr.plumbing.download import fetch
from camvr.plumbing.errors import InputError, first_line
from camvr.plumbing.files import StrPath, cache_folder, staged
from camvr.plumbing.images import is_url, load_image
from camvr.plumbing.limits import MAX_DOWNLOAD_BYTES

_WINDOWS_DRIVE = re.compile(r"/?[A-Za-z]:/")
_SUFFIXES = {b"\x89PNG": ".png", b"\xff\xd8": ".jpg", b"GIF8": ".gif", b"RIFF": ".webp"}


def on_disk(path: Path) -> bool:
    return os.access(path, os.F_OK)  # unlike Path.exists, it does not raise on a name that is too long


@dataclass(frozen=True)
class ImageStore:
    root: Path  # relative paths start here
    folder: Path  # embedded and downloaded pictures are kept here

    @classmethod
    def beside(cls, data: Path, images: StrPath | None = None, folder: Path | None = None) -> "ImageStore":
        if images is not None and not Path(images).expanduser().is_dir():
            raise InputError(f"{images}: there is no such folder of images. Check the path.")
        root = Path(images).expanduser() if images is not None else data if data.is_dir() else data.parent
        return cls(root, folder or cache_folder("images"))

    def locate(self, reference: Any, where: str) -> Path | str:
        """A path, or the URL as it is: nothing is fetched here."""
        if isinstance(reference, dict):  # as `datasets` stores a picture
            reference = reference.get("bytes") or reference.get("path") or reference.get("url") or reference
        if isinstance(reference, bytes):
            return self._keep(reference)
        if not isinstance(reference, str) or not (name := reference.strip()) or not _is_nameable(name):
            raise InputError(f"{where}: an image must be a path, a URL or a stored picture, not {reference!r:.40}.")
        if name[:5].lower() == "data:":
            try:
                return self._keep(base64.b64decode("".join(name.partition(";base64,")[2].split()), validate=True))
            except ValueError as error:
                raise InputError(f"{where}: an embedded image is not whole base64. Encode it again.") from error
        return name if is_url(name) else self._path(name)

    def download_path(self, url: str) -> Path:
        suffix = re.search(r"\.(jpe?g|png|gif|webp)$", url.partition("?")[0].lower())
        return self._named(url.encode(), suffix[0] if suffix else ".img")

    def _named(self, key: bytes, suffix: str) -> Path:
        digest = hashlib.sha256(key).hexdigest()
        return self.folder / digest[:2] / f"{digest[2:32]}{suffix}"

    def _keep(self, content: bytes) -> Path:
        path = self._named(content, next((end for mark, end in _SUFFIXES.items() if content.startswith(mark)), ".img"))
        if not path.is_file():
            with staged(path) as scratch:
                scratch.write_bytes(content)
        return path

    def _path(self, name: str) -> Path:
        name = (unquote(name[7:]) if name.startswith("file://") else name).replace("\\", "/")
        if name.startswith("~/"):
            name = f"{Path.home()}{name[1:]}"
        tails = [name]
        if os.name != "nt" and _WINDOWS_DRIVE.match(name):
            # No such path exists here, so the longest end of it that does is meant.
            tails += [name[slash.end() :] for slash in re.finditer("/(?=.)", name[:4096])]
        elif name.isascii():
            return self.root / name
        # macOS stores accents apart from their letters.
        paths = [self.root / unicodedata.normalize(form, tail) for tail in tails for form in ("NFC", "NFD")]
        return next(filter(on_disk, [*paths, self.root / name]), paths[0])


def _is_nameable(name: str) -> bool:
    return not re.search("[\0\ud800-\udfff]", name)


def download_image(url: str, path: Path) -> None:
    """Only a whole picture is kept, so the file's presence means that it need not be fetched again."""
    if path.is_file():
        return
    try:
        load_image(content := fetch(url, MAX_DOWNLOAD_BYTES))
    except InputError as error:
        raise InputError(str(error).replace("given as bytes", url)) from error
    except (OSError, ValueError, HTTPException) as error:
        raise InputError(f"The image {url} cannot be fetched ({first_line(error)}). Check the URL.") from error
    with staged(path) as scratch:
        scratch.write_bytes(content)
