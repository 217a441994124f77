"""Parses one JSON value of a gigabyte in about twice that much memory."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from camvr.errors import InputError
from camvr.files import open_text, require_decoded, without_repeats

_CHUNK = 2**20  # characters
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


def _read_ascii(path: Path) -> str:
    """The same JSON in ASCII. One curly quote would double the memory that Python needs for the whole text."""
    chunks, line = [], 1
    with open_text(path) as file:
        while chunk := require_decoded(file.read(_CHUNK), path, line):
            line += chunk.count("\n")
            chunks.append(chunk if chunk.isascii() else _NOT_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], chunk))
    return "".join(chunks)


def read_large_json(path: Path, shrink: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """`shrink` replaces each object as soon as it is parsed."""
    text = _read_ascii(path)
    if not text or text.isspace():
        raise InputError(f"{path}: is empty. Download it again.")
    try:
        return json.loads(text, object_pairs_hook=lambda pairs: shrink(without_repeats(pairs)))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}:{error.lineno}: is not one whole JSON value ({error.msg}). Mend it, or download it again."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON ({error}). Mend it, or download it again.") from error
