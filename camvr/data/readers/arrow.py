"""The rows of a Parquet file, or of a shard that `datasets` saved. Pictures stay the bytes that were stored."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow import ipc, parquet

from camvr.data.formats.json_records import Located
from camvr.plumbing.errors import InputError, first_line

_BATCH_ROWS = 64  # a row may hold megabytes of pictures


def _from_json(text: str) -> Any:
    """`datasets` stores a field of mixed types as JSON, but leaves alone text that already is: "2.50", "[1, 2]"."""
    value = json.loads(text, strict=False)
    items = value if isinstance(value, list) else [value]
    return value if value is None or all(isinstance(item, str | dict) for item in items) else text


def _plain(value: Any, kind: Any) -> Any:
    """As JSON would give it."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(kind, pyarrow.JsonType):
        return _from_json(value)
    if isinstance(kind, pyarrow.StructType):
        return {field.name: _plain(value[field.name], field.type) for field in kind}
    if pyarrow.types.is_map(kind):
        return {str(key): _plain(item, kind.item_type) for key, item in value}
    if isinstance(value, list):
        return [_plain(item, getattr(kind, "value_type", None)) for item in value]
    return value if isinstance(value, str | bytes | int | float) else str(value)


def _label_names(schema: Any) -> dict[str, dict[int, str]]:
    """`datasets` stores a ClassLabel column as numbers, and their names beside it."""
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    labels = {key: one for key, one in features.items() if isinstance(one, dict) and one.get("_type") == "ClassLabel"}
    return {key: dict(enumerate(one["names"])) for key, one in labels.items()}


def arrow_records(path: Path) -> Iterator[Located]:
    try:
        with path.open("rb") as file:
            is_stream = path.suffix == ".arrow"
            batches = ipc.open_stream(file) if is_stream else parquet.ParquetFile(file).iter_batches(_BATCH_ROWS)
            number = 0
            for batch in batches:
                kind, labels = pyarrow.struct(batch.schema), _label_names(batch.schema)
                for row in batch.to_pylist():
                    number += 1
                    named = {key: names.get(row[key]) for key, names in labels.items() if key in row}
                    yield f"{path} (row {number})", _plain(row, kind) | named
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({first_line(error)}). Fetch or save it again.") from error
