"""Runs side by side, with paired differences from the first. Stored scores are reused while they hold.

A difference's interval covers the choice of dialogues, and is not corrected for the number of rows that are read.
"""

import logging
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from camvr.data.formats.json_records import json_records
from camvr.metrics.accuracy import FAILED_AS_WRONG
from camvr.metrics.evidence import is_recorded
from camvr.metrics.measured import Item, Measured, MetricOptions, none_asked
from camvr.metrics.runs import ITEMS_FILE, PREDICTIONS_FILE, SUBMISSION_FILE, Results, place, require_same_turns
from camvr.metrics.scores import (
    DEFAULT_BUCKETS,
    DEFAULT_METRICS,
    METRICS,
    check_metrics,
    measure,
    parse_buckets,
    summarize_all,
    summarize_groups,
)
from camvr.plumbing.errors import InputError, located
from camvr.plumbing.files import PICTURES_KEY

FORMAT_VERSION = 1

Columns = Mapping[str, Sequence[Item]]

_SHARED_SETTINGS = ("data_digest", PICTURES_KEY, "history", "decoding", "ranking")
_SHARED_FIELDS = ("question", "choices", "depends_on", "kind", "instruction_id")

logger = logging.getLogger(__name__)


def _owner(text: str) -> str | None:
    """The metric that a column or a note belongs to. Each starts with its metric's name."""
    word = re.split(r"[^a-z0-9]", text.lower(), maxsplit=1)[0]
    return word if word in METRICS else None


def _read_columns(run: Results) -> dict[str, list[Item]]:
    path, rows = run.folder / ITEMS_FILE, {place(row): row for row in run.predictions}
    if not run.scores or run.outdated or not path.is_file():
        return {}

    def unfit(where: Path | str) -> InputError:
        return InputError(f"{where}: does not fit the {PREDICTIONS_FILE} beside it. Delete it to measure afresh.")

    columns: dict[str, list[Item]] = {}
    for where, record in json_records(path):
        if not isinstance(record, dict):
            raise unfit(where)
        key: Any = (str(record.pop("dialogue_id", "")), record.pop("turn", None))
        if type(key[1]) is not int or (row := rows.pop(key, None)) is None:
            raise unfit(where)
        for name, value in record.items():
            if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
                raise unfit(where)
            columns.setdefault(name, []).extend([] if value is None else [Item(row, value)])
    if rows:
        raise unfit(path)
    return columns


def stored_metrics(run: Results, options: MetricOptions) -> dict[str, Measured]:
    """What the folder holds, but for a metric that `options` ask to have measured in a particular way."""
    columns, parts = _read_columns(run), run.scores.get("parts", {})
    chosen = {"ccs": options.nli_model, "spice": options.spice_jars}
    return {
        metric: Measured(
            items={name: own for name, own in columns.items() if _owner(name) == metric and name not in parts},
            parts={name: own for name, own in columns.items() if _owner(name) == metric and name in parts},
            details=run.scores.get("details", {}).get(metric, {}),
            note=" ".join(note for note in run.scores.get("notes", ()) if _owner(note) == metric),
        )
        for metric in METRICS
        if metric in columns and not chosen.get(metric)
    }


def measure_run(name: str, run: Results, metrics: Sequence[str], options: MetricOptions) -> dict[str, Measured]:
    found = stored_metrics(run, options)
    if missing := [metric for metric in metrics if metric not in found]:
        logger.info("Measuring %s for %r", ", ".join(missing), name)
        with located(f"The run '{name}'"):
            found |= measure(run.predictions, missing, options)
    return {metric: found[metric] for metric in metrics}


def rescore(run: Results, measured: dict[str, Measured], buckets: str) -> dict[str, Any]:
    """New scores, with what only the evaluation could know: a benchmark's own metrics, and the settings."""
    scores = summarize_all(run.predictions, measured, buckets)
    official = {name: groups for name, groups in run.scores.get("metrics", {}).items() if not _owner(name)}
    notes = [note for note in run.scores.get("notes", ()) if not _owner(note) and note not in scores["notes"]]
    if run.outdated:
        notes = [f"This run is scored afresh, since {run.outdated}."]
        if official:
            notes.append(
                f"Its {', '.join(official)} cannot be, and are left out. "
                f"`camvr score --task` scores its {SUBMISSION_FILE} as that stands."
            )
        official = {}
    return scores | {"metrics": official | scores["metrics"], "notes": notes + scores["notes"], "run": run.settings}


def metrics_of(run: Results) -> list[str]:
    return [name for name in METRICS if name in run.scores.get("metrics", ())]


def buckets_of(run: Results) -> str:
    names = dict.fromkeys(name for groups in run.scores.get("metrics", {}).values() for name in groups)
    spans = [name.removeprefix("turn_") for name in names if name.startswith("turn_")]
    return ",".join(span.replace("_plus", "+").replace("_", "-") for span in spans) or DEFAULT_BUCKETS


def current_scores(name: str, run: Results, options: MetricOptions | None = None) -> dict[str, Any]:
    """The stored scores, unless they are not those that today's rules give these predictions."""
    if not run.outdated:
        return run.scores
    return rescore(run, measure_run(name, run, metrics_of(run), options or MetricOptions()), buckets_of(run))


def _subtract(own: Columns, first: Columns, every: Sequence[Columns]) -> dict[str, list[Item]]:
    """Turn by turn, on the turns that every run has a value for, so that all differences are over the same ones."""
    gaps = {}
    for name in [name for name in first if name in own and name != FAILED_AS_WRONG]:
        shared = set.intersection(*({place(item.row) for item in run[name]} for run in every if name in run))
        values = {place(item.row): float(item.value) for item in own[name]}
        gaps[name] = [Item(row, values[place(row)] - value) for row, value in first[name] if place(row) in shared]
    return gaps


def _differences(own: Mapping[str, Measured], every: Sequence[Mapping[str, Measured]], buckets: str) -> dict[str, Any]:
    """From the first of `every`."""
    gaps = {}
    for metric, one in own.items():
        items, parts = [run[metric].items for run in every], [run[metric].parts for run in every]
        gaps[metric] = Measured(_subtract(one.items, items[0], items), _subtract(one.parts, parts[0], parts))
    return summarize_groups(gaps, buckets, paired=True)


def described_details(scores: Mapping[str, Any]) -> dict[str, Any]:
    """The metrics' details, one value a key."""

    def leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, Mapping):
            for key, inner in value.items():
                yield from leaves(f"{name} {key}".strip(), inner)
        else:
            yield name, value

    return dict(leaves("", scores.get("details", {})))


def _method(scores: Mapping[str, Any]) -> dict[str, Any]:
    """Details in words name a parser or a model. Numbers, but for versions, are results that may well differ."""
    settings = {key: value for key, value in scores["run"].items() if key in _SHARED_SETTINGS}
    details = described_details(scores).items()
    return settings | {key: value for key, value in details if isinstance(value, str) or key.endswith("version")}


def _warnings(runs: Mapping[str, Results], scores: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    methods = {name: _method(own) for name, own in scores.items()}
    for key in dict.fromkeys(key for method in methods.values() for key in method):
        values = {name: method[key] for name, method in methods.items() if key in method}
        if len(set(map(str, values.values()))) > 1:
            yield f"The runs differ in {key}: " + "; ".join(f"'{name}' has {v}" for name, v in values.items()) + "."
    (first, baseline), *others = runs.items()
    rows = {place(row): row for row in baseline.predictions}
    for name, run in others:
        for field in _SHARED_FIELDS:
            if count := sum(getattr(row, field) != getattr(rows[place(row)], field) for row in run.predictions):
                yield f"'{first}' and '{name}' differ in {field} on {count:,} of {len(rows):,} turns."


def _default_metrics(runs: Mapping[str, Results]) -> tuple[Sequence[str], list[str]]:
    """Those that any run was evaluated with and all can be scored by, and a warning for each that is left out."""
    scored = {name for run in runs.values() for name in run.scores.get("metrics", ())}
    wanted = [name for name in METRICS if name in scored]
    if unasked := [name for name, run in runs.items() if none_asked(run.predictions)]:
        lost = [name for name in wanted if name != "evidence"]
        return ["evidence"], [f"'{unasked[0]}' has no answers, so {name} is not compared." for name in lost]
    if "evidence" in wanted and (bare := [name for name, run in runs.items() if not is_recorded(run.predictions)]):
        wanted.remove("evidence")
        return wanted or DEFAULT_METRICS, [f"'{bare[0]}' has no evidence_shares, so evidence is not compared."]
    return wanted or DEFAULT_METRICS, []


def _unpaired(runs: Mapping[str, Results], metrics: Sequence[str]) -> Iterator[str]:
    failed = {place(row) for run in runs.values() for row in run.predictions if row.reply_failure}
    if failed and len(runs) > 1 and set(metrics) != {"evidence"}:
        turns = len(next(iter(runs.values())).predictions)
        yield (
            f"Differences between answers pair only the {turns - len(failed):,} of {turns:,} turns that all runs "
            "answered. A run's own column is over all that it answered."
        )


def compare(
    runs: Mapping[str, Results],
    metrics: Sequence[str] | None = None,
    *,
    buckets: str | None = None,
    options: MetricOptions | None = None,
) -> dict[str, Any]:
    """By default, with every metric that any run was evaluated with, and in the first run's buckets."""
    require_same_turns(runs)
    first, *others = runs
    metrics, left_out = _default_metrics(runs) if metrics is None else (metrics, [])
    check_metrics(metrics)
    parse_buckets(buckets := buckets or buckets_of(runs[first]))
    measured = {name: measure_run(name, run, metrics, options or MetricOptions()) for name, run in runs.items()}
    scores = {name: rescore(run, measured[name], buckets) for name, run in runs.items()}
    return {
        "format_version": FORMAT_VERSION,
        "baseline": first,
        "runs": scores,
        "differences": {name: _differences(measured[name], list(measured.values()), buckets) for name in others},
        "warnings": [*left_out, *_unpaired(runs, metrics), *_warnings(runs, scores)],
    }
