"""CIRR's Recall over the split and within a query's subset. Each has its own submission file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from camvr.data.formats.composed import Query, Split
from camvr.metrics.tasks.rankings import Ranking, Values, lists_by_id, recalls
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import read_json

BY_KIND = ()

_VERSION = "rc2"
_FILES = {"recall": "submission.recall.json", "recall_subset": "submission.recall_subset.json"}
_SUBSET_KS = (1, 2, 3)


def measure(query: Query, ranking: Ranking) -> Values:
    values = {} if ranking.gallery is None else recalls(ranking.gallery, query.targets, (1, 5, 10, 50))
    if ranking.candidates is not None:
        values |= recalls(_subset(query, ranking), query.targets, _SUBSET_KS, "recall_subset")
    return values


def _subset(query: Query, ranking: Ranking) -> list[str]:
    return [query.candidates[place] for place in ranking.candidates or ()][: max(_SUBSET_KS)]


def submissions(split: Split, rankings: Sequence[Ranking]) -> dict[str, Any]:
    pairs = list(zip(split.queries, rankings, strict=True))
    lists = {
        "recall": {query.id: list(one.gallery or ()) for query, one in pairs},
        "recall_subset": {query.id: _subset(query, one) for query, one in pairs},
    }
    return {name: {"version": _VERSION, "metric": metric, **lists[metric]} for metric, name in _FILES.items()}


def _read_lists(path: Path, split: Split) -> tuple[str, list[list[str]]]:
    document = read_json(path)
    version, metric = document.pop("version", None), document.pop("metric", None)
    if version != _VERSION or metric not in list(_FILES):
        raise InputError(f'{path}: needs "version": "{_VERSION}", and "metric": "recall" or "recall_subset".')
    lists = lists_by_id(document, split, path)
    for query, names in zip(split.queries, lists, strict=True):
        if query.reference in names:
            raise InputError(f"{path}: query '{query.id}' lists its own reference, which CIRR leaves out. Remove it.")
        if metric == "recall_subset" and (strays := [name for name in names if name not in query.candidates]):
            raise InputError(f"{path}: query '{query.id}' lists {strays[0]}, which is not in its img_set. Remove it.")
    return metric, lists


def read_submission(path: Path, split: Split) -> list[Ranking]:
    """One file gives one of the two metrics, and a folder that holds both gives both."""
    found = dict(_read_lists(one, split) for one in ([path / n for n in _FILES.values()] if path.is_dir() else [path]))
    return [
        Ranking(
            found["recall"][row] if "recall" in found else None,
            list(map(query.candidates.index, found["recall_subset"][row])) if "recall_subset" in found else None,
        )
        for row, query in enumerate(split.queries)
    ]
