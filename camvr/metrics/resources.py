"""Downloads the files that a metric needs into the cache: pinned, checked, and whole or not at all."""

import hashlib
import io
import logging
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path, PurePosixPath
from urllib import request

from camvr import __version__
from camvr.errors import InputError, first_line
from camvr.files import cache_folder, staged

_SILENCE_SECONDS = 60
_MAX_BYTES = 2**26
_AR_MAGIC_BYTES, _AR_HEADER_BYTES = 8, 60

logger = logging.getLogger(__name__)


def resource_folder() -> Path:
    return cache_folder("resources")


def open_conda(package: bytes) -> tarfile.TarFile:
    """A .conda file is a zip that holds the files as pkg-*.tar.zst."""
    import zstandard

    archive = zipfile.ZipFile(io.BytesIO(package))
    (name,) = (name for name in archive.namelist() if name.startswith("pkg-"))
    return tarfile.open(fileobj=io.BytesIO(zstandard.open(io.BytesIO(archive.read(name))).read()))


def open_deb(package: bytes) -> tarfile.TarFile:
    """A .deb file is an ar archive that holds the files as data.tar.*."""
    start = _AR_MAGIC_BYTES
    while True:
        header, start = package[start : start + _AR_HEADER_BYTES], start + _AR_HEADER_BYTES
        size = int(header[48:58])
        if header.startswith(b"data.tar"):
            return tarfile.open(fileobj=io.BytesIO(package[start : start + size]))
        start += size + size % 2


@dataclass(frozen=True, kw_only=True)
class Resource:
    name: str  # of its folder in the cache
    urls: Sequence[str]  # of one and the same package, tried in order
    sha256: str
    open_package: Callable[[bytes], tarfile.TarFile]
    inside: str  # the package's folder that is kept
    by_hand: str  # how else to get it

    @property
    def folder(self) -> Path:
        return resource_folder() / self.name

    def _download(self) -> bytes:
        failures = []
        for url in self.urls:
            logger.info("Downloading %s", url)
            message = request.Request(url, headers={"User-Agent": f"camvr/{__version__}"})
            try:
                with request.urlopen(message, timeout=_SILENCE_SECONDS) as response:
                    package = response.read(_MAX_BYTES)
            except (OSError, HTTPException) as error:
                failures.append(f"{url}: {first_line(error)}")
                continue
            if hashlib.sha256(package).hexdigest() == self.sha256:
                return package
            failures.append(f"{url}: its SHA-256 is not the expected one")
        raise InputError(
            f"{self.name} cannot be fetched ({'; '.join(failures)}). "
            f"Check the connection and repeat, or {self.by_hand}."
        )

    def fetch(self) -> None:
        """Replaces what the cache holds under this name."""
        with self.open_package(self._download()) as archive, staged(self.folder) as scratch:
            for member in archive:
                path = PurePosixPath(member.name)
                # Only plain files are written, so nothing can lead out of the folder.
                is_wanted = member.isfile() and path.is_relative_to(self.inside) and ".." not in path.parts
                if is_wanted and (content := archive.extractfile(member)):
                    target = scratch / path.relative_to(self.inside)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(content.read())
            shutil.rmtree(self.folder, ignore_errors=True)
