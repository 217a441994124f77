"""How much of the gain from a full text history a model keeps: (own - none) / (full - none)."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from camvr.data import read_predictions
from camvr.files import parse_json_object, read_text
from camvr.metrics.buckets import parse_buckets
from camvr.metrics.intervals import resamples
from camvr.metrics.run_files import ITEMS_FILE, PREDICTIONS_FILE

_TAIL = 2.5  # percent on each side


def values_by_dialogue(evaluation: Path, metric: str, bucket: str, buckets: str) -> dict[str, list[float]]:
    belongs, path = parse_buckets(buckets)[bucket], evaluation / ITEMS_FILE
    wanted = {(row.dialogue_id, row.turn) for row in read_predictions(evaluation / PREDICTIONS_FILE) if belongs(row)}
    values = defaultdict(list)
    for line in filter(None, read_text(path).split("\n")):
        item = parse_json_object(line, path)
        if (item["dialogue_id"], item["turn"]) in wanted and item.get(metric) is not None:
            values[item["dialogue_id"]].append(item[metric])
    return dict(values)


def retention(
    own: dict[str, list[float]], none: dict[str, list[float]], full: dict[str, list[float]]
) -> dict[str, float] | None:
    """With a 95% interval, from the same resampled dialogues for all three.

    None unless full is clearly above none: near a zero denominator, the ratio can be anything.
    """
    dialogues = sorted(own.keys() & none.keys() & full.keys())
    if not dialogues:
        return None
    totals = np.array([[(sum(run[key]), len(run[key])) for run in (own, none, full)] for key in dialogues])

    def gains(draw: np.ndarray) -> np.ndarray:
        """Of own and of full, over none."""
        sums, counts = totals[draw].sum(axis=0).T
        means = sums / counts
        return means[[0, 2]] - means[1]

    size = len(dialogues)
    kept, possible = np.array([gains(draw) for draw in resamples(size)]).T
    if np.percentile(possible, _TAIL) <= 0:
        return None
    low, high = np.percentile(kept[possible > 0] / possible[possible > 0], [_TAIL, 100 - _TAIL])
    value = np.divide(*gains(np.arange(size)))
    return {"value": float(value), "low": float(low), "high": float(high), "n": int(totals[:, 0, 1].sum())}
