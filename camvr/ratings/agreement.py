"""Krippendorff's alpha for ordinal ratings."""

from collections.abc import Iterable, Sequence

import numpy as np


def ordinal_alpha(units: Iterable[Sequence[int]]) -> float | None:
    """Each unit holds the ratings that one thing got. 1 is full agreement, and 0 is that of chance.

    None where it is undefined: nothing was rated twice, or all those ratings are the same.
    """
    pairable = [unit for unit in units if len(unit) > 1]
    points = sorted({point for unit in pairable for point in unit})
    if len(points) < 2:
        return None
    counts = np.array([[unit.count(point) for point in points] for unit in pairable])  # (units, points)
    totals = counts.sum(axis=0)
    # The ordinal distance between two points is the squared gap between their mid-ranks.
    ranks = totals.cumsum() - totals / 2
    distance = (ranks[:, None] - ranks) ** 2
    coincidences = (counts.T / (counts.sum(axis=1) - 1)) @ counts  # its diagonal is too high, but weighs 0
    by_chance = np.outer(totals, totals) / (totals.sum() - 1)
    return float(1 - (coincidences * distance).sum() / (by_chance * distance).sum())
