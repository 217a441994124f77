"""What the benchmarks of composed search share: ranked lists, their checks, and their scores."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from camvr.data.formats.composed import Query, Split
from camvr.data.formats.fields import id_text
from camvr.metrics.intervals import SHARE, Bounds, Summary, from_variance, gap_bounds
from camvr.plumbing.errors import InputError, located

DEPTH = 50  # how many pictures a submission lists for a query

Values = dict[str, float]  # one query's, by metric


class Ranking(NamedTuple):
    """One query's results, best first. A submission file may hold only one of the two."""

    gallery: Sequence[str] | None = None
    candidates: Sequence[int] | None = None  # places in `Query.candidates`, where a name may occur twice


def average_precision(found: Sequence[str], targets: Sequence[str], k: int) -> float:
    """As CIRCO defines it: out of the hits that k places can hold."""
    places = [place for place, name in enumerate(found[:k], start=1) if name in targets]
    return sum(hits / place for hits, place in enumerate(places, start=1)) / min(k, len(targets))


def recalls(found: Sequence[object], right: Sequence[object], ks: Sequence[int], name: str = "recall") -> Values:
    return {f"{name}@{k}": float(any(one in right for one in found[:k])) for k in ks}


def checked_list(value: Any, where: str, name: Callable[[Any], str] = id_text) -> list[str]:
    if not isinstance(value, list) or any(type(one) not in (str, int, float) for one in value):
        raise InputError(f"{where} must be a list of pictures, best first, not {value!r:.40}.")
    with located(where):
        names = list(map(name, value))
    if len(set(names)) < len(names):
        raise InputError(f"{where} lists {Counter(names).most_common(1)[0][0]} twice. Keep the first.")
    return names


def lists_by_id(
    document: Mapping[str, Any], split: Split, path: Path, name: Callable[[Any], str] = id_text
) -> list[list[str]]:
    """The lists of `{id: [...]}`, in the order of the queries."""
    known = {query.id for query in split.queries}
    if strays := [key for key in document if key not in known]:
        raise InputError(f"{path}: '{strays[0]}' is not a query of {split.source}. Give its own split's file.")
    if missing := [query.id for query in split.queries if query.id not in document]:
        raise InputError(
            f"{path}: lacks {len(missing):,} of the {len(known):,} queries, such as '{missing[0]}'. Rank them all."
        )
    return [checked_list(document[query.id], f"{path}: query '{query.id}'", name) for query in split.queries]


def _mean(bounds: Bounds, *groups: Sequence[float]) -> Summary:
    """With a 95% interval over queries. Each group weighs the same."""
    variance = sum(np.var(group, ddof=1) / len(group) for group in groups if len(group) > 1) / len(groups) ** 2
    value = np.mean([np.mean(group) for group in groups])
    return from_variance(float(value), float(variance), np.ones(sum(map(len, groups))), bounds)


def summarize(
    splits: Sequence[Split], values: Sequence[Sequence[Values]], by_kind: Sequence[str], *, paired: bool = False
) -> dict[str, Any]:
    """`values` has a list for each split. The metrics in `by_kind` are also given for each kind, or for each split.

    The values are differences between two methods if `paired` says so, or if any is negative.
    """
    paired = paired or any(value < 0 for own in values for one in own for value in one.values())
    names, bounds = list(values[0][0]), gap_bounds(SHARE) if paired else SHARE
    metrics = {name: {"all": _mean(bounds, *([one[name] for one in own] for own in values))} for name in names}

    def kinds(split: Split, query: Query) -> Sequence[str]:
        return [split.name] if len(splits) > 1 else query.kinds

    groups: dict[str, list[Values]] = {}
    for split, own in zip(splits, values, strict=True):
        for query, one in zip(split.queries, own, strict=True):
            for kind in dict.fromkeys(kinds(split, query)):
                groups.setdefault(kind, []).append(one)
    breakdown = {
        name: {kind: _mean(bounds, [one[name] for one in groups[kind]]) for kind in sorted(groups)}
        for name in by_kind
        if groups
    }
    notes = [f"'all' is the plain average of {', '.join(split.name for split in splits)}."] * (len(splits) > 1)
    return {"unit": "queries", "metrics": metrics, "by_kind": breakdown, "notes": notes}
