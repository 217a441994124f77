"""Means with 95% intervals that hold for few dialogues, and for scores at the end of their range."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from camvr.metrics.measured import Item

Summary = dict[str, Any]  # value, low, high, n. Both ends are None where the data cannot give an interval.
Bounds = tuple[float, float]  # of one value

SHARE, UNBOUNDED, POSITIVE = (0.0, 1.0), (-math.inf, math.inf), (0.0, math.inf)

_Z = 1.959964
_FIRST_T = (12.706205, 4.302653, 3.182446, 2.776445)
_NEGLIGIBLE = 1e-20  # a variance that is only rounding


def gap_bounds(bounds: Bounds) -> Bounds:
    return bounds[0] - bounds[1], bounds[1] - bounds[0]


def critical_value(sizes: np.ndarray) -> float:
    """Student's t for groups of these sizes. Unequal ones count as fewer."""
    freedom = max(1, round(sizes.sum() ** 2 / (sizes**2).sum()) - 1)
    if freedom <= len(_FIRST_T):
        return _FIRST_T[freedom - 1]
    return _Z + 2.372272 / freedom + 2.822499 / freedom**2 + 2.555850 / freedom**3 + 1.589534 / freedom**4  # Fisher's


def jackknife(totals: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """How leaving out each group moves the mean, scaled so that the squares add up to its variance."""
    means = (totals.sum() - totals) / (sizes.sum() - sizes)
    return (means - means.mean()) * math.sqrt(1 - 1 / len(sizes))


def _unseen(mean: float, count: float, bounds: Bounds) -> Bounds:
    """`count` draws can miss a share of the population, which may lie at either bound. This is Wilson's limit."""
    share = _Z**2 / (count + _Z**2)
    return mean - share * (mean - bounds[0]), mean + share * (bounds[1] - mean)


def _draws(variance: float, sizes: np.ndarray) -> float:
    """How many draws the values count as. Equal ones may be copies within a group; each that differs is one more.

    This is a rule of thumb, whose coverage the tests check by simulation.
    """
    count = float(sizes.sum())
    return min(count, max(len(sizes), math.sqrt(count)) + variance * count**2)


def _wilson(mean: float, margin: float, bounds: Bounds) -> Bounds:
    """At the sample size that gives this margin, as Korn and Graubard (1998) do for clustered shares."""
    span = bounds[1] - bounds[0]
    share, squared = (mean - bounds[0]) / span, (margin / span) ** 2
    pull = squared / (share * (1 - share))
    centre, half = share + pull / 2, math.sqrt(squared + pull**2 / 4)
    return bounds[0] + span * (centre - half) / (1 + pull), bounds[0] + span * (centre + half) / (1 + pull)


def from_variance(mean: float, variance: float, sizes: np.ndarray, bounds: Bounds) -> Summary:
    """`variance` is that of the mean, over groups of these sizes."""
    count, is_bounded = int(sizes.sum()), math.isfinite(bounds[1] - bounds[0])
    if len(sizes) < 2 or (variance < _NEGLIGIBLE and not is_bounded):
        return {"value": mean, "low": None, "high": None, "n": count}
    margin = critical_value(sizes) * math.sqrt(variance)
    if not is_bounded:
        low, high = mean - margin, mean + margin
    else:
        seen = _wilson(mean, margin, bounds) if variance >= _NEGLIGIBLE else (mean, mean)
        lows, highs = zip(seen, _unseen(mean, _draws(variance, sizes), bounds), strict=True)
        low, high = min(lows), max(highs)
    return {"value": mean, "low": max(low, bounds[0]), "high": min(high, bounds[1]), "n": count}


def interval(groups: Sequence[str], values: Sequence[float], bounds: Bounds = UNBOUNDED) -> Summary | None:
    """The error is over whole groups, since a dialogue's turns are not independent. None if there are no values."""
    if not values:
        return None
    numbers = {name: number for number, name in enumerate(sorted(set(groups)))}
    group, column = np.array([numbers[name] for name in groups]), np.array(values, dtype=float)
    totals, sizes, variance = np.bincount(group, column), np.bincount(group).astype(float), 0.0
    if len(sizes) > 1:  # a few groups may agree by luck, but turns are never better than independent
        variance = max((jackknife(totals, sizes) ** 2).sum(), column.var(ddof=1) / len(column))
    return from_variance(float(totals.sum() / len(column)), float(variance), sizes, bounds)


def summarize(items: Sequence[Item], bounds: Bounds = SHARE) -> Summary | None:
    return interval([item.row.dialogue_id for item in items], [item.value for item in items], bounds)
