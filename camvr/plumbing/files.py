"""Reads text and JSON as people save them, and writes outputs whole or not at all."""

import atexit
import codecs
import hashlib
import io
import json
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from camvr.plumbing.errors import InputError

StrPath = str | os.PathLike[str]


PICTURES_KEY = "pictures_digest"  # in the record of a run

_PARTIAL = ".partial"
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """UTF-8, or the encoding that a byte order mark names, with every line ending as a newline.

    Bytes that are not UTF-8 pass, so that `require_decoded` can name their line.
    """
    try:
        raw = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if raw.peek(4).startswith(mark)), "utf-8-sig")
    try:
        with io.TextIOWrapper(raw, encoding, "surrogateescape" if encoding == "utf-8-sig" else "strict") as file:
            yield file
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not whole {encoding.upper()} text. Save the file again as UTF-8.") from error


def require_decoded(text: str, path: Path, first_line: int = 1) -> str:
    if not text.isascii() and (stray := _STRAY_BYTE.search(text)):
        line = first_line + text.count("\n", 0, stray.start())
        raise InputError(f"{path}:{line}: is not UTF-8 text. Save the file as UTF-8.")
    return text


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return require_decoded(file.read(), path)


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError(f"the key '{Counter(key for key, _ in pairs).most_common(1)[0][0]}' appears twice")
    return record


def parse_json_object(text: str, where: object) -> dict[str, Any]:
    try:
        value = json.loads(text, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg}, line {error.lineno}" if isinstance(error, json.JSONDecodeError) else error
        raise InputError(f"{where}: is not valid JSON ({cause}). It must be one whole JSON object.") from error
    if not isinstance(value, dict):
        raise InputError(f"{where}: must be one JSON object, {{...}}, not a {type(value).__name__}.")
    return value


def read_json(path: Path) -> dict[str, Any]:
    return parse_json_object(read_text(path), path)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def cache_folder(kind: str) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "camvr"
    return Path(os.environ.get("CAMVR_CACHE") or home) / kind


def scratch_folder() -> Path:
    """A new folder that goes when this process ends."""
    folder = tempfile.mkdtemp(prefix="camvr-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A scratch path for a file or a folder, which becomes `path` if the block ends well."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}{_PARTIAL}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        _remove(scratch)


def write_text(path: Path, text: str) -> None:
    with staged(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False) + "\n")


def write_json_lines(path: Path, records: Iterable[dict[str, Any]]) -> None:
    with staged(path) as scratch, scratch.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def require_unused(folder: Path, flag: str) -> None:
    """Refuse a folder that holds something or cannot be made, before any work is spent on filling it."""
    if folder.is_dir() and any(not entry.name.endswith(_PARTIAL) for entry in folder.iterdir()):
        raise InputError(f"{folder}: is not empty, and camvr overwrites nothing. Choose another {flag}.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest}: is not a folder that can be written to. Choose another {flag}.")


def require_new_file(out: Path, flag: str = "--out") -> None:
    if out.exists() or out.is_symlink():
        raise InputError(f"{out}: exists, and camvr overwrites nothing. Give {flag} a new file's name, or delete it.")
    require_unused(out, flag)


def shipped_recipes() -> Path:
    """A wheel has them inside the package, and a clone beside it."""
    package = Path(__file__).parents[1]
    return package / "recipes" if (package / "recipes").is_dir() else package.parent / "recipes"
