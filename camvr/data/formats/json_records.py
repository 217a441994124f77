"""The objects of a JSON or JSON Lines file, whichever its name says."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from camvr.plumbing.errors import InputError
from camvr.plumbing.files import open_text, require_decoded, without_repeats
from camvr.plumbing.limits import MAX_NESTING, MAX_RECORD_CHARACTERS

Located = tuple[str, Any]  # a place, and the value there or the InputError that it caused

# NaN is how pandas spells an empty cell.
_DECODER = json.JSONDecoder(object_pairs_hook=without_repeats, parse_constant=lambda _: None)
_GAP = re.compile(r"[\s\ufeff]*")  # files that were joined end to end carry a byte order mark in the middle
_COMMENTS = re.compile(r"\A(?:[\s\ufeff]*+(?://|#|```).*+)++")
_CHUNK = 2**20


def too_long(where: str) -> InputError:
    return InputError(f"{where}: is longer than {MAX_RECORD_CHARACTERS:,} characters, the limit. Split it.")


def too_deep(where: str) -> InputError:
    return InputError(f"{where}: is nested more than {MAX_NESTING} deep, the limit. Flatten it.")


def _invalid(where: str, error: Exception) -> InputError:
    if isinstance(error, RecursionError):
        return too_deep(where)
    cause = f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
    return InputError(f"{where}: is not valid JSON ({cause}). Look for a comment, a code fence or a missing end.")


def parse_json(text: str, where: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise _invalid(where, error) from error


def _skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _lines(path: Path) -> Iterator[Located]:
    """A bad line does not hide those after it."""
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_CHARACTERS + 1), ""), start=1):
            where = f"{path}:{number}"
            if len(line.rstrip("\n")) > MAX_RECORD_CHARACTERS:
                raise too_long(where)
            if text := line[_skip_gap(line, 0) :].rstrip():
                try:
                    yield where, parse_json(require_decoded(text, path, number), where)
                except InputError as error:
                    yield where, error


def _document(path: Path) -> Iterator[Located]:
    """The items of an array, or objects that spread over lines, each with the line that it starts on."""
    with open_text(path) as file:
        text = require_decoded(file.read(), path)
    position, counted, line, in_array = 0, 0, 1, False
    for number in itertools.count(1):
        while (position := _skip_gap(text, position)) < len(text) and text[position] in (",]" if in_array else "["):
            in_array, position = text[position] != "]", position + 1
        line, counted = line + text.count("\n", counted, position), position
        if position == len(text):
            break
        where = f"{path}:{line} (record {number})"
        try:
            value, position = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise _invalid(f"{path}:{error.lineno}" if hasattr(error, "lineno") else where, error) from error
        yield where, too_long(where) if position - counted > MAX_RECORD_CHARACTERS else value
    if in_array:
        raise InputError(
            f"{path}:{line}: the array is never closed, so the file was cut short. Fetch or save it again."
        )


def json_records(path: Path) -> Iterator[Located]:
    with open_text(path) as file:
        start = file.read(_CHUNK)
    start = _COMMENTS.sub("", start)  # they are refused either way, but should not make each line of an array a fault
    is_document = re.match(r"[\s\ufeff]*(\[|\{[ \t]*\n|\{[^\n]*[,\[{][ \t]*\n[ \t]+\S)", start)
    return _document(path) if is_document else _lines(path)
