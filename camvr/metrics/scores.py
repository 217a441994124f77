"""Runs the metrics that are asked for, and summarises them over groups of turns."""

import hashlib
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from statistics import fmean
from typing import Any

from camvr.data import Prediction
from camvr.metrics.intervals import POSITIVE, SHARE, gap_bounds, summarize
from camvr.metrics.measured import Item, Measured, MetricOptions, count_failures, failure_notes, none_asked
from camvr.plumbing.errors import InputError, did_you_mean

FORMAT_VERSION = 1
SCORING_VERSION = 3  # of the rules: raise it with any change that moves a score, so that stored ones are not reused

# Each module has `measure(rows, options)`, and `require(rows, options)` if it needs anything. It is imported on use.
METRICS = {"acc": "accuracy"} | {name: name for name in ("ifsr", "f1", "cider", "spice", "ccs", "evidence")}
BOUNDS = {"cider": POSITIVE}  # of the metrics whose values are not from 0 to 1, for their intervals
DEFAULT_METRICS = ("acc", "ifsr")
DEFAULT_BUCKETS = "1,2-3,4+"

_EVERY_TURN_TO = 10


def parse_buckets(text: str) -> dict[str, Callable[[Prediction], bool]]:
    """`1,2-3,4+` gives turn_1, turn_2_3 and turn_4_plus, between `all` and `dependent`."""

    def between(first: int, last: float) -> Callable[[Prediction], bool]:
        return lambda row: first <= row.turn <= last

    buckets = {"all": between(1, math.inf)}
    for word in text.replace(",", " ").split() or [""]:
        found = re.fullmatch(r"([1-9]\d{0,8})(?:-(\d{1,9})|(\+))?", word)
        if not found or int(found[2] or found[1]) < int(found[1]):
            raise InputError(f"--buckets takes turns and ranges of them, such as {DEFAULT_BUCKETS}, not '{word}'.")
        name = "turn_" + word.replace("-", "_").replace("+", "_plus")
        buckets[name] = between(int(found[1]), math.inf if found[3] else int(found[2] or found[1]))
    return buckets | {"dependent": lambda row: bool(row.depends_on)}


def _span(number: int, exact_to: int) -> tuple[int, int]:
    """Past `exact_to`, each span is twice as long as the last."""
    if number <= exact_to:
        return number, number
    last = exact_to
    while last < number:
        last *= 2
    return last // 2 + 1, last


def _by_span(items: Sequence[Item], number: Callable[[Prediction], int], exact_to: int) -> dict[str, list[Item]]:
    spans = defaultdict(list)
    for item in items:
        spans[_span(number(item.row), exact_to)].append(item)
    return {str(first) if first == last else f"{first}-{last}": spans[first, last] for first, last in sorted(spans)}


def by_turn(items: Sequence[Item]) -> dict[str, list[Item]]:
    return _by_span(items, lambda row: row.turn, _EVERY_TURN_TO)


def by_distance(items: Sequence[Item]) -> dict[str, list[Item]]:
    """How many turns back the earliest turn that is needed lies."""
    return _by_span([item for item in items if item.row.depends_on], lambda row: row.turn - min(row.depends_on), 2)


def by_kind(items: Sequence[Item]) -> dict[str, list[Item]]:
    kinds = defaultdict(list)
    for item in items:
        if item.row.kind:
            kinds[item.row.kind].append(item)
    return dict(sorted(kinds.items()))


SECTIONS = {"by_kind": by_kind, "by_distance": by_distance, "by_turn": by_turn}


def _module(name: str) -> Any:
    if name not in METRICS:
        raise InputError(f"Unknown metric '{name}'.{did_you_mean(name, METRICS)} Choose from {', '.join(METRICS)}.")
    return import_module(f"camvr.metrics.{METRICS[name]}")


def check_metrics(names: Sequence[str], rows: Sequence[Prediction] = (), options: MetricOptions | None = None) -> None:
    """Raise if a metric is unknown or, given the rows that it is to score, if it could not run."""
    modules = [_module(name) for name in names or [""]]
    if none_asked(rows) and (wanted := [name for name in names if name != "evidence"]):
        raise InputError(
            f"There are no answers for {', '.join(wanted)}: every turn is marked not_asked, as in an evaluation of "
            "evidence alone. Use --metrics evidence, or evaluate again with these metrics."
        )
    for module in modules:
        if rows and hasattr(module, "require"):
            module.require(rows, options or MetricOptions())


def measure(
    predictions: Sequence[Prediction], metrics: Sequence[str], options: MetricOptions | None = None
) -> dict[str, Measured]:
    check_metrics(metrics, predictions, options)
    return {name: _module(name).measure(predictions, options or MetricOptions()) for name in dict.fromkeys(metrics)}


def _counts(rows: Sequence[Prediction], measured: Mapping[str, Measured]) -> dict[str, Any]:
    reads_answers = any(name != "evidence" for name in measured)
    counts: dict[str, Any] = {"unscored_turns": sum(not row.references for row in rows) if reads_answers else 0}
    if failures := count_failures(rows):
        counts["reply_failures"] = failures
    if tokens := [row.past_tokens for row in rows if row.past_tokens is not None]:
        counts["past_tokens"] = {"mean": fmean(tokens), "max": max(tokens), "n": len(tokens)}
    return counts


def predictions_digest(rows: Sequence[Prediction]) -> str:
    """Of what the rows say, however their file spells it. Of pictures, scores depend only on which are the same."""
    views: dict[tuple[str, ...], int] = {(): 0}
    fields = (vars(row) | {"image": views.setdefault(tuple(row.image), len(views))} for row in rows)
    said = [{key: value for key, value in own.items() if value or value == 0} for own in fields]
    return hashlib.sha256(json.dumps(said).encode()).hexdigest()[:16]


def summarize_groups(measured: Mapping[str, Measured], buckets: str, *, paired: bool = False) -> dict[str, Any]:
    """For each section, metric and group of turns. With `paired`, the values are differences between two runs."""
    tests = parse_buckets(buckets)
    scores: dict[str, Any] = {section: {} for section in ("metrics", *SECTIONS, "parts")}
    for metric, one in measured.items():
        bounds = BOUNDS.get(metric, SHARE)
        bounds = gap_bounds(bounds) if paired else bounds
        for name, items in one.items.items():
            groups = {bucket: [item for item in items if belongs(item.row)] for bucket, belongs in tests.items()}
            for section, own in [("metrics", groups), *((key, split(items)) for key, split in SECTIONS.items())]:
                scores[section][name] = {group: summarize(members, bounds) for group, members in own.items()}
        scores["parts"] |= {name: {"all": summarize(items, bounds)} for name, items in one.parts.items()}
    return scores


def summarize_all(
    predictions: Sequence[Prediction], measured: Mapping[str, Measured], buckets: str = DEFAULT_BUCKETS
) -> dict[str, Any]:
    """The content of `metrics.json`. An empty bucket is None."""
    return {
        "format_version": FORMAT_VERSION,
        "scoring_version": SCORING_VERSION,
        "predictions_digest": predictions_digest(predictions),
        **summarize_groups(measured, buckets),
        "details": {name: dict(one.details) for name, one in measured.items() if one.details},
        "notes": [*(one.note for one in measured.values() if one.note), *failure_notes(predictions)],
        **_counts(predictions, measured),
    }


def score(
    predictions: Sequence[Prediction],
    metrics: Sequence[str] = DEFAULT_METRICS,
    *,
    buckets: str = DEFAULT_BUCKETS,
    options: MetricOptions | None = None,
) -> dict[str, Any]:
    parse_buckets(buckets)  # before the slow part
    return summarize_all(predictions, measure(predictions, metrics, options), buckets)


def item_rows(predictions: Sequence[Prediction], measured: Mapping[str, Measured]) -> list[dict[str, Any]]:
    """For each turn, its value under each metric and sub-score, or None where that does not count it."""
    columns = {
        name: {(item.row.dialogue_id, item.row.turn): float(item.value) for item in items}
        for one in measured.values()
        for name, items in {**one.items, **one.parts}.items()
    }
    return [
        {"dialogue_id": row.dialogue_id, "turn": row.turn}
        | {name: values.get((row.dialogue_id, row.turn)) for name, values in columns.items()}
        for row in predictions
    ]
