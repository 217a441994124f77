"""Finds what kind of file or folder a path is, and gives its records."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from camvr.data.json_records import Located, json_records
from camvr.data.readers.table import table_records
from camvr.errors import InputError
from camvr.files import file_digest, open_text, read_json

_SHARD_NUMBER = re.compile(r"[-_]?\d{3,}(-of-\d+)?(-[0-9a-f]+)?$")
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive. Save the sheet as CSV UTF-8, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV UTF-8",
    b"\x1f\x8b": "compressed. Unpack it",
    b"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull`",
}


def _only(folder: Path, splits: list[Path]) -> Path:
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
        return data_files(_only(path, sorted(state.parent for state in path.glob("*/state.json"))))
    patterns = {file.with_stem(_SHARD_NUMBER.sub("*", file.stem)) for file in path.rglob("*.parquet")}
    return data_files(_only(path, sorted(patterns)))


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
