"""Means, and shares of right replies, with 95% intervals."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from camvr.metrics.intervals import SHARE, UNBOUNDED, Bounds, Summary, interval

Row = dict[str, Any]  # one item, with at least its "id" and its "dialogue"


def mean(rows: Sequence[Row], key: str, bounds: Bounds = UNBOUNDED) -> Summary | None:
    return interval([row["dialogue"] for row in rows], [float(row[key]) for row in rows], bounds)


def share(rows: Sequence[Row], key: str = "right") -> Summary | None:
    return mean(rows, key, SHARE)


def grouped(rows: Sequence[Row], key: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return {str(name): groups[name] for name in sorted(groups)}


def difference(rows: Sequence[Row], baseline: Sequence[Row], key: str) -> Summary | None:
    """Paired: each row minus the baseline's row with the same id."""
    others = {row["id"]: row[key] for row in baseline}
    return mean([row | {key: float(row[key]) - float(others[row["id"]])} for row in rows], key)
