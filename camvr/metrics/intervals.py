"""Means with 95% bootstrap intervals."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from camvr.metrics.measured import Item

Summary = dict[str, float]  # value, low, high, n

_RESAMPLES = 2000
_DRAWS_AT_ONCE = 2**16
_MOST_GROUPS_KEPT = 2**14


def _draws(size: int, count: int) -> Iterator[np.ndarray]:
    rng, step = np.random.default_rng(0), max(1, _DRAWS_AT_ONCE // size)
    return (rng.integers(size, size=(min(step, count - start), size)) for start in range(0, count, step))


def resamples(size: int) -> Iterator[np.ndarray]:
    """Indices drawn with replacement, the same ones every time."""
    return (draw for block in _draws(size, _RESAMPLES) for draw in block)


def _tallies(size: int, count: int) -> Iterator[np.ndarray]:
    """How often each resample holds each index, in blocks of (resamples, size)."""
    for block in _draws(size, count):
        places = block + size * np.arange(len(block))[:, None]
        yield np.bincount(places.ravel(), minlength=block.size).astype(np.uint8).reshape(block.shape)


@lru_cache(maxsize=4)  # most of a table's intervals are over the same dialogues
def _kept_tallies(size: int, count: int) -> list[np.ndarray]:
    return list(_tallies(size, count))


def interval(groups: Sequence[str], values: Sequence[float]) -> Summary | None:
    """Whole groups are resampled, since the turns of a dialogue are not independent. None if there are no values."""
    if not values:
        return None
    numbers = {name: number for number, name in enumerate(sorted(set(groups)))}
    group = np.array([numbers[name] for name in groups])
    totals, counts = np.bincount(group, values), np.bincount(group).astype(float)
    tallies = (_kept_tallies if len(counts) <= _MOST_GROUPS_KEPT else _tallies)(len(counts), _RESAMPLES)
    blocks = (block.astype(float) for block in tallies)
    means = np.sort(np.concatenate([(block @ totals) / (block @ counts) for block in blocks]))
    low, high = np.interp([0.025, 0.975], np.linspace(0, 1, len(means)), means)  # np.percentile is slow to import
    return {"value": float(totals.sum() / len(values)), "low": float(low), "high": float(high), "n": len(values)}


def summarize(items: Sequence[Item]) -> Summary | None:
    return interval([item.row.dialogue_id for item in items], [item.value for item in items])
