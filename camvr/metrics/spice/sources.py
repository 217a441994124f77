"""Where the parser's model and WordNet are: installed, or else fetched into the cache, pinned and checked."""

import hashlib
import io
import logging
import os
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from http.client import HTTPException
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from camvr.metrics.spice.parser import Parser
from camvr.metrics.spice.wordnet import Folder, WordNet, holds_wordnet
from camvr.plumbing import download
from camvr.plumbing.errors import InputError, first_line
from camvr.plumbing.files import cache_folder, staged

_MAX_BYTES = 2**26
_AR_MAGIC_BYTES, _AR_HEADER_BYTES = 8, 60

SYSTEM_WORDNET = Path("/usr/share/wordnet")
_WORDNET_PACKAGE = "debian/pool/main/w/wordnet/wordnet-base_3.0-37_all.deb"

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
            try:
                package = download.fetch(url, _MAX_BYTES)
            except (OSError, ValueError, HTTPException) as error:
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


MODEL = Resource(
    name="en_core_web_sm-3.8.0",
    urls=["https://conda.anaconda.org/conda-forge/noarch/spacy-model-en_core_web_sm-3.8.0-pyhd8ed1ab_0.conda"],
    sha256="27649bd0e680285e186c71d8e3e7ac393a6ead2b857b5fb45e391579280e4121",
    open_package=open_conda,
    inside="site-packages/en_core_web_sm/en_core_web_sm-3.8.0",
    by_hand="run `python -m spacy download en_core_web_sm`",
)
WORDNET = Resource(
    name="wordnet-3.0",
    # Debian moves a release's packages to the second address when its support ends.
    urls=[f"https://deb.debian.org/{_WORDNET_PACKAGE}", f"https://archive.debian.org/{_WORDNET_PACKAGE}"],
    sha256="61060d960f9ada8fa120872312eccd3ecebfbab8c4579e4f5a74e1cf67620752",
    open_package=open_deb,
    inside="usr/share/wordnet",
    by_hand="set WNSEARCHDIR to the dict folder of WordNet 3.0",
)


def _wordnet_folders() -> Iterator[Folder]:
    if chosen := os.environ.get("WNSEARCHDIR"):
        yield Path(chosen)
    yield SYSTEM_WORDNET
    listed = [Path(folder) for folder in os.environ.get("NLTK_DATA", "").split(os.pathsep) if folder]
    for nltk_data in [*listed, Path.home() / "nltk_data"]:
        yield nltk_data / "corpora" / "wordnet"
        if zipfile.is_zipfile(archive := nltk_data / "corpora" / "wordnet.zip"):
            yield zipfile.Path(archive, "wordnet/")
    yield WORDNET.folder


def find_wordnet() -> Folder | None:
    return next(filter(holds_wordnet, _wordnet_folders()), None)


def find_model() -> Path | None:
    """Other versions are passed over, as they parse differently."""
    installed = find_spec("en_core_web_sm")
    folders = [Path(package, MODEL.name) for package in (installed and installed.submodule_search_locations) or ()]
    return next((folder for folder in [*folders, MODEL.folder] if (folder / "config.cfg").is_file()), None)


def _require_packages(*names: str) -> None:
    if missing := [name for name in names if not find_spec(name)]:
        raise InputError(
            f'SPICE needs {" and ".join(missing)}. Run `pip install "spacy>=3.8,<3.9" zstandard`, '
            "and then `camvr fetch spice`."
        )


@cache
def _load(model: Path, wordnet: Folder) -> Parser:
    try:
        return Parser(model, WordNet(wordnet))
    except (OSError, ValueError) as error:
        raise InputError(
            f"SPICE's files cannot be loaded from {model} and {wordnet} ({first_line(error)}). "
            "Delete the damaged folder, and run `camvr fetch spice`."
        ) from error


def load_parser() -> Parser:
    """Never downloads."""
    _require_packages("spacy")
    model, wordnet = find_model(), find_wordnet()
    if not model or not wordnet:
        missing = [resource.name for resource, found in [(MODEL, model), (WORDNET, wordnet)] if not found]
        raise InputError(f"SPICE needs {' and '.join(missing)}, not found on this machine. Run `camvr fetch spice`.")
    return _load(model, wordnet)


def fetch() -> str:
    """Download what is not found, check that it loads, and say where it is."""
    _require_packages("spacy")
    if not find_model():
        _require_packages("zstandard")
        MODEL.fetch()
    if not find_wordnet():
        WORDNET.fetch()
    load_parser()
    return f"{find_model()} and {find_wordnet()}"
