"""Finds what kind of file or folder a path is, and gives its records."""

import csv
import hashlib
import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from camvr.data.formats.json_records import Located, json_records, too_long
from camvr.data.formats.names import EXCHANGE_KEYS, RECORD_KEYS, ROW_KEYS, folded
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import file_digest, open_text, read_json, require_decoded
from camvr.plumbing.limits import MAX_RECORD_CHARACTERS

_HEADER_WITHIN = 50  # lines
_SHARD_NUMBER = re.compile(r"[-_]?\d{3,}(-of-\d+)?(-[0-9a-f]+)?$")
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive. Save the sheet as CSV UTF-8, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV UTF-8",
    b"\x1f\x8b": "compressed. Unpack it",
    b"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull`",
}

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


def _table_lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_CHARACTERS + 1), ""), start=1):
            if len(line) > MAX_RECORD_CHARACTERS:
                raise too_long(f"{path}:{number}")
            yield require_decoded(line, path, number).lstrip("\ufeff")


def _row_record(header: list[str], cells: list[str], where: str) -> dict[str, Any] | InputError:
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
    """The rows of a CSV or TSV file.

    The header is the first line with these `columns`, or if none are given, with those of a dialogue file.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    lines = _table_lines(path)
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
                yield where, _row_record(header, cells, where)
            where = f"{path}:{above + rows.line_num + 1}"
    except csv.Error as error:
        raise InputError(
            f'{where}: its quotes do not pair up ({error}). Inside a quoted cell, write each " twice.'
        ) from error


def _only_split(folder: Path, splits: list[Path]) -> Path:
    if len(splits) > 1:
        raise InputError(f"{folder}: holds several splits. Name one: {', '.join(repr(str(one)) for one in splits)}.")
    if not splits:
        raise InputError(f"{folder}: is a folder with neither a saved data set nor Parquet files. Name a file in it.")
    return splits[0]


def data_files(path: Path) -> list[Path]:
    """The file itself, the shards of a `datasets` folder, or the files that a `*` in its name matches."""
    if "*" in path.name and not path.exists():
        return sorted(path.parent.glob(path.name)) or [path]
    if not path.is_dir():
        return [path]
    if (path / "state.json").is_file():
        return [path / shard["filename"] for shard in read_json(path / "state.json").get("_data_files", ())]
    if (path / "dataset_dict.json").is_file():
        return data_files(_only_split(path, sorted(state.parent for state in path.glob("*/state.json"))))
    patterns = {file.with_stem(_SHARD_NUMBER.sub("*", file.stem)) for file in path.rglob("*.parquet")}
    return data_files(_only_split(path, sorted(patterns)))


def data_digest(path: Path) -> str:
    digests = [file_digest(file) for file in data_files(path.expanduser())]
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()[:16]


def _file_records(path: Path) -> Iterator[Located]:
    try:
        with path.open("rb") as file:
            magic = file.read(32)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    if other := next((what for mark, what in _OTHER_FORMATS.items() if magic.startswith(mark)), None):
        raise InputError(f"{path}: is {other}.")
    if magic.startswith(b"PAR1") or path.suffix == ".arrow":
        from camvr.data.readers.arrow import arrow_records  # pyarrow is slow to import

        return arrow_records(path)
    with open_text(path) as text:
        start = text.read(4096).lstrip()
    if "\0" in start:
        raise InputError(f"{path}: is not text, or is UTF-16 with no byte order mark. Save it as UTF-8.")
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(r'$|\{\s*"|\[\s*\{', start)
    return json_records(path) if is_json else table_records(path)


def read_records(path: Path) -> Iterator[Located]:
    """What stops the reading comes as a last record, so that the problems before it are listed too."""
    try:
        for file in data_files(path):
            yield from _file_records(file)
    except InputError as error:
        yield str(path), error
