"""Where the parser's model and WordNet are: installed on the machine, or else fetched into the cache."""

import os
import zipfile
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from camvr.errors import InputError, first_line
from camvr.metrics.resources import Resource, open_conda, open_deb
from camvr.metrics.spice.parser import Parser
from camvr.metrics.spice.wordnet import Folder, WordNet, holds_wordnet

SYSTEM_WORDNET = Path("/usr/share/wordnet")
_WORDNET_PACKAGE = "debian/pool/main/w/wordnet/wordnet-base_3.0-37_all.deb"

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
