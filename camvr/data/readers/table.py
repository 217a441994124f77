"""The rows of a CSV or TSV file, under the header that is found in it."""

import csv
import itertools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from camvr.data.json_records import Located, too_long
from camvr.data.limits import MAX_RECORD_CHARACTERS
from camvr.data.readers.names import EXCHANGE_KEYS, RECORD_KEYS, ROW_KEYS, folded
from camvr.errors import InputError
from camvr.files import open_text, require_decoded

_HEADER_WITHIN = 50  # lines

logger = logging.getLogger(__name__)


class BrokenRow(InputError):
    """Its cells may still say which dialogue it spoils."""

    def __init__(self, message: str, record: dict[str, Any]) -> None:
        super().__init__(message)
        self.record = record


def _is_header(cells: list[str]) -> bool:
    names = [folded(cell) for cell in cells if len(cell) < 100 and cell.strip()]
    is_text = (ROW_KEYS.get(name) == "question" or RECORD_KEYS.get(name) in ("messages", "turns") for name in names)
    known = sum(name in ROW_KEYS or name in RECORD_KEYS or name in EXCHANGE_KEYS for name in names)
    is_alpaca = "instruction" in names or {"input", "output"} <= {*names}
    return ((any(is_text) or is_alpaca) and known > 1) or ("prediction" in names and known > 0)


def _find_header(path: Path, lines: Iterator[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
    """Its line, the delimiter and its cells. The lines above it are a title."""
    for number, line in enumerate(itertools.islice(lines, _HEADER_WITHIN), start=1):
        for delimiter in ",;\t|":
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
            known = {name.casefold(): name for name in columns}
            cells = [known.get(cell.casefold(), cell) for cell in cells]
            if {*columns} <= {*cells} if columns else _is_header(cells):
                return number, delimiter, cells
    if columns:
        raise InputError(f"{path}: is not a table with the columns {', '.join(map(repr, columns))}.")
    raise InputError(
        f"{path}: is neither JSON nor a table with a header in its first {_HEADER_WITHIN} lines. "
        "A table has a row for each turn, and columns such as dialogue_id, turn, image, question, answer, prediction."
    )


def _lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_CHARACTERS + 1), ""), start=1):
            if len(line) > MAX_RECORD_CHARACTERS:
                raise too_long(f"{path}:{number}")
            yield require_decoded(line, path, number).lstrip("\ufeff")


def _record(header: list[str], cells: list[str], where: str) -> dict[str, Any] | InputError:
    pairs = enumerate(itertools.zip_longest(header, cells[: len(header)]), start=1)
    record = {name or f"column_{number}": cell or None for number, (name, cell) in pairs}
    counts = f"{where}: has {len(cells)} cell{'s' * (len(cells) != 1)} under {len(header)} columns"
    if any(cells[len(header) :]):
        return BrokenRow(f"{counts}. Put quotes around text with the delimiter.", record)
    if lacking := next(filter(None, header[len(cells) :]), None):
        mend = "Save the file again, or keep the delimiter of each empty cell."
        return BrokenRow(f"{counts}, so it is cut short before '{lacking}'. {mend}", record)
    return record


def table_records(path: Path, columns: Sequence[str] = ()) -> Iterator[Located]:
    """The header is the first line with these `columns`, or if none are given, with those of a dialogue file."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    lines = _lines(path)
    above, delimiter, header = _find_header(path, lines, columns)
    if twice := next((name for name in header if name and header.count(name) > 1), None):
        raise InputError(f"{path}:{above}: the column '{twice}' appears twice. Rename or remove one.")
    rows, where = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), f"{path}:{above + 1}"
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            inner = [line for cell in cells for line in cell.split("\n")[1:]]
            if len(header) > 2 and inner and all(line.count(delimiter) == len(header) - 1 for line in inner):
                logger.warning("%s: a quoted cell holds lines that look like rows. Check for a stray quote.", where)
            if any(cells) and cells != header:  # files that were joined end to end repeat their header
                yield where, _record(header, cells, where)
            where = f"{path}:{above + rows.line_num + 1}"
    except csv.Error as error:
        raise InputError(
            f'{where}: its quotes do not pair up ({error}). Inside a quoted cell, write each " twice.'
        ) from error
