"""Means with 95% bootstrap intervals."""

from collections.abc import Iterator, Sequence

import numpy as np

from camvr.metrics.measured import Item

Summary = dict[str, float]  # value, low, high, n

_RESAMPLES = 2000


def resamples(size: int) -> Iterator[np.ndarray]:
    """Indices drawn with replacement, the same ones every time."""
    rng = np.random.default_rng(0)
    return (rng.integers(size, size=size) for _ in range(_RESAMPLES))


def interval(groups: Sequence[str], values: Sequence[float]) -> Summary | None:
    """Whole groups are resampled, since the turns of a dialogue are not independent. None if there are no values."""
    if not values:
        return None
    _, group = np.unique(groups, return_inverse=True)
    totals, counts = np.bincount(group, values), np.bincount(group)
    draws = resamples(len(counts))
    low, high = np.percentile([totals[draw].sum() / counts[draw].sum() for draw in draws], [2.5, 97.5])
    return {"value": float(totals.sum() / len(values)), "low": float(low), "high": float(high), "n": len(values)}


def summarize(items: Sequence[Item]) -> Summary | None:
    return interval([item.row.dialogue_id for item in items], [item.value for item in items])
