"""Scores for users' own composed queries, where any target is as good as another."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from camvr.data.formats.composed import Query, Split
from camvr.data.formats.composed.custom import picture_name
from camvr.metrics.tasks.rankings import Ranking, Values, average_precision, lists_by_id, recalls
from camvr.plumbing.files import read_json

BY_KIND = ("recall@1", "map@5")


def measure(query: Query, ranking: Ranking) -> Values:
    found = [name for name in ranking.gallery or () if name != query.reference]
    precisions = {f"map@{k}": average_precision(found, query.targets, k) for k in (5, 10)}
    return recalls(found, query.targets, (1, 5, 10)) | precisions


def submissions(split: Split, rankings: Sequence[Ranking]) -> dict[str, Any]:
    pairs = zip(split.queries, rankings, strict=True)
    return {"submission.json": {query.id: list(one.gallery or ()) for query, one in pairs}}


def read_submission(path: Path, split: Split) -> list[Ranking]:
    path = path / "submission.json" if path.is_dir() else path
    return list(map(Ranking, lists_by_id(read_json(path), split, path, lambda value: picture_name(str(value)))))
