"""Reads YAML, with errors that name their line."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, SafeConstructor, YAMLError
from ruamel.yaml.constructor import DuplicateKeyError

from camvr.plumbing.errors import InputError, first_line
from camvr.plumbing.files import read_text


class _Constructor(SafeConstructor):
    pass


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)  # a title may be a date


def parse_yaml(text: str, where: object) -> Any:
    """YAML 1.2, in which `no` is text, `1e-5` is a number, and a repeated key is a mistake."""
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _Constructor
    try:
        return reader.load(text)
    except (YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line, cause = f":{mark.line + 1}" if mark else "", getattr(error, "problem", None) or first_line(error)
        if isinstance(error, DuplicateKeyError):  # whose own message quotes the values, which may be secrets
            key = cause.split('"')[1]
            raise InputError(f"{where}{line}: the key '{key}' appears twice. Keep one.") from error
        raise InputError(f"{where}{line}: is not valid YAML ({cause}).") from error


def read_yaml(path: Path) -> dict[str, Any]:
    if not isinstance(values := parse_yaml(read_text(path), path), dict):
        raise InputError(f"{path}: must be lines of `key: value`.")
    return values
