"""Finds the NLI model's files, and checks that they are those of an NLI model, without loading it."""

import json
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import snapshot_download

from camvr.plumbing.errors import InputError, first_line

DEFAULT_MODEL = "cross-encoder/nli-deberta-v3-small"
DEFAULT_REVISION = "fa2804872c3b4bd748f38c0185cc85775361e735"

_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]  # no code and no pickles
_TOKENIZER_FILES = ("tokenizer.json", "vocab.*", "*.model")


@dataclass(frozen=True)
class NliSource:
    name: str
    revision: str | None  # None for a folder
    folder: Path
    entailment: int  # the label's index
    contradiction: int


def _lacking(folder: Path) -> str | None:
    needs = {"config.json": ["config.json"], "safetensors weights": ["*.safetensors"], "tokenizer": _TOKENIZER_FILES}
    return next((need for need, patterns in needs.items() if not any(any(folder.glob(one)) for one in patterns)), None)


def _snapshot(name: str) -> Path:
    revision = DEFAULT_REVISION if name == DEFAULT_MODEL else None
    try:
        cached = Path(snapshot_download(name, revision=revision, allow_patterns=_FILES, local_files_only=True))
        if not _lacking(cached):
            return cached
    except (OSError, ValueError):
        pass  # not in the cache yet
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES, ignore_patterns="*/*"))
    except Exception as error:  # the Hub's client passes on its HTTP library's own errors
        raise InputError(
            f"CCS needs the NLI model '{name}', which is not a folder and could not be fetched: {first_line(error)} "
            f"{_mend(name)}"
        ) from error


def _mend(name: str) -> str:
    if name == DEFAULT_MODEL:
        return "Run `camvr fetch ccs` where the Hub can be reached, or give --nli_model a folder with the model."
    return "Give --nli_model an NLI model's folder or Hub id, or leave it out and run `camvr fetch ccs`."


def find_model(name: str | None) -> NliSource:
    """From a folder, else from the Hub's cache, else from the Hub."""
    name = name or DEFAULT_MODEL
    local = Path(name).expanduser().is_dir()
    folder = Path(name).expanduser() if local else _snapshot(name)
    if lacking := _lacking(folder):
        raise InputError(f"{name}: has no {lacking}. {_mend(name)}")
    try:
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        labels = {label.lower(): int(index) for index, label in config.get("id2label", {}).items()}
    except (ValueError, AttributeError) as error:
        raise InputError(f"{name}: its config.json cannot be read: {first_line(error)}. {_mend(name)}") from error
    if labels.keys() != {"entailment", "neutral", "contradiction"}:
        raise InputError(
            f"{name}: is not an NLI model. CCS needs the labels entailment, neutral and contradiction in its "
            f"config.json, and it has {', '.join(list(labels)[:5]) or 'none'}. {_mend(name)}"
        )
    return NliSource(name, None if local else folder.name, folder, labels["entailment"], labels["contradiction"])


def fetch() -> Path:
    """Download the default NLI model, unless it is in the Hub's cache already, and give its folder."""
    return find_model(None).folder
