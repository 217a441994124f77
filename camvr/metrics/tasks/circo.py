"""CIRCO's mAP and Recall, as its evaluator computes them. Its semantic scores are mAP@10 by aspect."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from camvr.data.formats.annotations import whole_number
from camvr.data.formats.composed import Query, Split
from camvr.metrics.tasks.rankings import Ranking, Values, average_precision, lists_by_id, recalls
from camvr.plumbing.files import read_json

BY_KIND = ("map@10",)

_KS = (5, 10, 25, 50)


def measure(query: Query, ranking: Ranking) -> Values:
    found = ranking.gallery or ()
    precisions = {f"map@{k}": average_precision(found, query.targets, k) for k in _KS}
    return precisions | recalls(found, query.targets[:1], _KS)


def submissions(split: Split, rankings: Sequence[Ranking]) -> dict[str, Any]:
    pairs = zip(split.queries, rankings, strict=True)
    return {"submission.json": {query.id: list(map(int, one.gallery or ())) for query, one in pairs}}


def read_submission(path: Path, split: Split) -> list[Ranking]:
    path = path / "submission.json" if path.is_dir() else path
    lists = lists_by_id(read_json(path), split, path, lambda value: str(whole_number(value, "an image id")))
    return list(map(Ranking, lists))
