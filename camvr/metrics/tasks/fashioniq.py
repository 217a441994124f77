"""FashionIQ's Recall. A submission is a category's caption file, with a ranking added to each row."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from camvr.data.formats.annotations import read_records
from camvr.data.formats.composed import Query, Split
from camvr.data.formats.composed.fashioniq import KEYS
from camvr.metrics.tasks.rankings import Ranking, Values, checked_list, recalls
from camvr.plumbing.errors import InputError

BY_KIND = ("recall@10", "recall@50")


def _file_name(split: Split) -> str:
    return f"{split.source.stem.removeprefix('cap.')}.pred.json"


def measure(query: Query, ranking: Ranking) -> Values:
    return recalls(ranking.gallery or (), query.targets, (10, 50))


def submissions(split: Split, rankings: Sequence[Ranking]) -> dict[str, Any]:
    rows = [
        {
            **({"target": query.targets[0]} if query.targets else {}),
            "candidate": query.reference,
            "captions": list(query.captions),
            "ranking": list(ranking.gallery or ()),
        }
        for query, ranking in zip(split.queries, rankings, strict=True)
    ]
    return {_file_name(split): rows}


def read_submission(path: Path, split: Split) -> list[Ranking]:
    path = path / _file_name(split) if path.is_dir() else path
    rows = list(read_records(path, (*KEYS, "ranking")))
    if len(rows) != len(split.queries):
        raise InputError(f"{path}: has {len(rows):,} rows, and {split.source} has {len(split.queries):,}. Rank each.")
    for fields, query in zip(rows, split.queries, strict=True):
        # Rows have no id, and several may share a reference.
        targets = fields.texts("target") or query.targets
        if (fields.text("candidate"), targets) != (query.reference, query.targets):
            raise fields.error(f"is not the query that {split.source} has in this place. Keep that file's order.")
    return [Ranking(checked_list(fields.values.get("ranking"), f"{fields.where}: 'ranking'")) for fields in rows]
