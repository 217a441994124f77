"""Reads the shipped prompt, and a user's file that replaces some of it."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from camvr.plumbing.errors import InputError, check_format_version
from camvr.plumbing.files import StrPath
from camvr.plumbing.settings import reject_unknown
from camvr.plumbing.yaml_file import read_yaml
from camvr.retrieval.reasoning.records import PARTS

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("prompt.yaml")

_TEXTS = ("instructions", "plain", "caption", "look")
_BY_PART = ("steps", "headings")
_EXAMPLE_KEYS = ("change", *PARTS)


@dataclass(frozen=True)
class Wording:
    instructions: str
    steps: dict[str, str]
    plain: str
    caption: str
    examples: list[dict[str, str]]
    look: str
    headings: dict[str, str]

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:16]


def _text(value: Any, where: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{where} must be text, not {value!r:.60}. Write some, in quotes if it has a colon.")
    return value.strip()


def _texts(values: Any, keys: tuple[str, ...], where: str) -> dict[str, str]:
    if not isinstance(values, dict):
        raise InputError(f"{where} must be lines of `key: text`, with the keys {', '.join(keys)}.")
    reject_unknown(values, keys, where)
    return {key: _text(value, f"{where}: {key}") for key, value in values.items()}


def _examples(values: Any, path: Path) -> list[dict[str, str]]:
    if not isinstance(values, list):
        raise InputError(f"{path}: examples must be a list, each starting with `- change:`. For none, write [].")
    examples = [_texts(value, _EXAMPLE_KEYS, f"{path}: example {number}") for number, value in enumerate(values, 1)]
    for number, example in enumerate(examples, 1):
        if missing := [key for key in _EXAMPLE_KEYS if key not in example]:
            raise InputError(f"{path}: example {number} has no {' or '.join(missing)}. Add it.")
    return examples


def _read(path: Path) -> dict[str, Any]:
    values = read_yaml(path)
    check_format_version(values.pop("format_version", FORMAT_VERSION), FORMAT_VERSION, path)
    known = (*_TEXTS, *_BY_PART, "examples")
    reject_unknown(values, (*known, "format_version"), path)
    if not values:
        raise InputError(f"{path}: replaces nothing. Give it one of {', '.join(known)}.")
    checked: dict[str, Any] = {key: _text(values[key], f"{path}: {key}") for key in _TEXTS if key in values}
    checked |= {key: _texts(values[key], PARTS, f"{path}: {key}") for key in _BY_PART if key in values}
    if "examples" in values:
        checked["examples"] = _examples(values["examples"], path)
    return checked


def read_wording(path: StrPath | None = None) -> Wording:
    shipped, own = _read(SHIPPED), {} if path is None else _read(Path(path).expanduser())
    return Wording(**shipped | own | {key: shipped[key] | own.get(key, {}) for key in _BY_PART})
