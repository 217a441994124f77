"""Accuracy and instruction following, by turn, with bootstrap intervals over dialogues."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from camvr.data import Prediction
from camvr.errors import InputError, did_you_mean
from camvr.metrics.matching import is_correct

FORMAT_VERSION = 1
_RESAMPLES = 2000


class Item(NamedTuple):
    row: Prediction  # decides the buckets that the item counts in
    value: float


def accuracy(rows: Sequence[Prediction]) -> list[Item]:
    return [Item(row, is_correct(row)) for row in rows]


def instruction_success(rows: Sequence[Prediction]) -> list[Item]:
    """One item for each instruction, at its last step: 1 if every step is right. A lone turn is an instruction."""
    instructions = defaultdict(list)
    for row in rows:
        instructions[row.dialogue_id, row.instruction_id or row.turn].append(row)
    return [Item(max(steps, key=lambda row: row.turn), all(map(is_correct, steps))) for steps in instructions.values()]


METRICS = {"acc": accuracy, "ifsr": instruction_success}
BUCKETS: dict[str, Callable[[Prediction], bool]] = {
    "all": lambda row: True,
    "turn_1": lambda row: row.turn == 1,
    "turn_2_3": lambda row: 2 <= row.turn <= 3,
    "turn_4_plus": lambda row: row.turn >= 4,
    "dependent": lambda row: bool(row.depends_on),
}


def check_metrics(names: Sequence[str]) -> None:
    for name in names or [""]:
        if name not in METRICS:
            raise InputError(f"Unknown metric '{name}'.{did_you_mean(name, METRICS)} Choose from {', '.join(METRICS)}.")


def summarize(items: Sequence[Item]) -> dict[str, float] | None:
    """The mean and its 95% interval. Whole dialogues are resampled, since their turns are not independent."""
    if not items:
        return None
    _, dialogue = np.unique([item.row.dialogue_id for item in items], return_inverse=True)
    totals, counts = np.bincount(dialogue, [item.value for item in items]), np.bincount(dialogue)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(counts), size=len(counts)) for _ in range(_RESAMPLES))
    low, high = np.percentile([totals[draw].sum() / counts[draw].sum() for draw in draws], [2.5, 97.5])
    return {"value": float(totals.sum() / len(items)), "low": float(low), "high": float(high), "n": len(items)}


def score(predictions: Sequence[Prediction], metrics: Sequence[str] = tuple(METRICS)) -> dict[str, Any]:
    """The content of `metrics.json`. An empty bucket is None."""
    check_metrics(metrics)
    rows = [row for row in predictions if row.references]
    by_bucket, by_kind = {}, {}
    for name in metrics:
        items = METRICS[name](rows)
        by_bucket[name] = {
            bucket: summarize([item for item in items if belongs(item.row)]) for bucket, belongs in BUCKETS.items()
        }
        kinds = sorted({item.row.kind for item in items if item.row.kind})
        by_kind[name] = {kind: summarize([item for item in items if item.row.kind == kind]) for kind in kinds}
    return {
        "format_version": FORMAT_VERSION,
        "metrics": by_bucket,
        "by_kind": by_kind,
        "unscored_turns": len(predictions) - len(rows),
    }
