"""Gathers a finished sweep's cells from its steps' own files, and writes them as a table."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from camvr.experiments.plan import Plan, RowSteps
from camvr.experiments.steps import Step, read_record
from camvr.experiments.sweep import Column
from camvr.metrics import MetricOptions
from camvr.metrics.comparison import current_scores, measure_run, metrics_of
from camvr.metrics.intervals import Summary, critical_value, jackknife
from camvr.metrics.measured import Item
from camvr.metrics.runs import PREDICTIONS_FILE, Results, place
from camvr.metrics.scores import SCORING_VERSION, parse_buckets
from camvr.metrics.table import figures, format_interval, format_table, scale, tallies
from camvr.plumbing.errors import InputError, check_format_version, did_you_mean
from camvr.plumbing.files import read_json, write_json, write_text
from camvr.plumbing.tables import EMPTY

FORMAT_VERSION = 1

Scores = dict[Path, dict[str, Any]]  # by each evaluation's folder
Values = Mapping[str, Sequence[float]]  # by dialogue

_NO_WIDTH = 1e-6
_SUFFIXES = {"csv": "csv", "markdown": "md", "latex": "tex"}
_LABELS = ("name", "weights", "context")


def shared_values(*runs: Sequence[Item]) -> list[Values]:
    """Each run's values on the turns that all of them have."""
    shared = set.intersection(*({place(item.row) for item in items} for items in runs))
    found: list[Values] = []
    for items in runs:
        own: dict[str, list[float]] = defaultdict(list)
        for row, value in items:
            if place(row) in shared:
                own[row.dialogue_id].append(float(value))
        found.append(dict(own))
    return found


def retention(own: Values, none: Values, full: Values) -> Summary | None:
    """(own - none) / (full - none), from values on the same turns, with Fieller's 95% interval over their dialogues.

    None unless full is clearly above none: near a zero denominator, the ratio can be anything.
    """
    if len(own) < 2:
        return None
    sizes = np.array([len(values) for values in own.values()])
    totals = [np.array([sum(run[key]) - sum(none[key]) for key in own]) for run in (own, full)]
    kept, possible = (float(total.sum() / sizes.sum()) for total in totals)
    kept_moves, possible_moves = (critical_value(sizes) * jackknife(total, sizes) for total in totals)
    # The ends are the ratios r at which kept - r * possible is just as large as its own margin.
    square = possible**2 - possible_moves @ possible_moves
    if possible <= 0 or square <= 0:
        return None
    centre = float((kept * possible - kept_moves @ possible_moves) / square)
    half = math.sqrt(max(0, centre**2 - (kept**2 - kept_moves @ kept_moves) / square))
    low, high = (centre - half, centre + half) if half > _NO_WIDTH else (None, None)
    return {"value": kept / possible, "low": low, "high": high, "n": int(sizes.sum())}


def collect_results(plan: Plan) -> dict[str, Any]:
    """The content of the table's JSON file: the cells, and a record of what ran."""
    sweep, steps = plan.sweep, {_folder_of(plan, step): _describe(step) for step in plan.steps()}
    evaluations = {step.output: step for own in plan.rows for step in own.evaluations.values()}
    scores = {path: _scores(step) for path, step in evaluations.items()}
    rows: list[dict[str, Any]] = [
        {
            "name": own.row.name,
            "weights": "as given" if own.row.model else "trained here" if own.training else "untrained",
            "context": " / ".join(dict.fromkeys(read_json(step.result)["run"]["context"] for step in _measured(own))),
            "cells": {column.name: _cell(plan, own, column, scores) for column in sweep.columns},
            **_tallies(own, scores),
            "training": own.training and _folder_of(plan, own.training),
            "evaluations": {test: _folder_of(plan, step) for test, step in own.evaluations.items()},
            "cost": own.cost and _folder_of(plan, own.cost),
        }
        for own in plan.rows
    ]
    return {
        "format_version": FORMAT_VERSION,
        "title": sweep.title,
        "smoke": sweep.is_smoke,
        "columns": list(map(asdict, sweep.columns)),
        "rows": rows,
        "notes": [*sweep.notes, *_reading_notes(plan), *_metric_notes(plan, scores), *_machine_notes(steps)],
        "steps": steps,
    }


def _folder_of(plan: Plan, step: Step) -> str:
    return step.folder.relative_to(plan.out.absolute()).as_posix()


def _measured(own: RowSteps) -> list[Step]:
    return list(own.evaluations.values()) or own.steps()


def _describe(step: Step) -> dict[str, Any]:
    """As it was when it ran, which may have been in another sweep and on another machine."""
    record, result = read_record(step.folder), read_json(step.result)
    run = result["backbone" if step.kind == "train" else "run"]
    return {key: record[key] for key in ("kind", "identity", "settings", "machine")} | {"run": run}


def _options(step: Step) -> MetricOptions:
    return MetricOptions(nli_model=step.settings.get("nli_model"), spice_jars=step.settings.get("spice_jars"))


def _scores(step: Step) -> dict[str, Any]:
    if (step.output / PREDICTIONS_FILE).is_file():
        return current_scores(step.title, Results.load(step.output), _options(step))
    stored = read_json(step.result)
    if stored.get("scoring_version") != SCORING_VERSION:
        stored["notes"].append(
            "These scores follow the rules of another version of camvr, and do not compare with today's. "
            f"Without their {PREDICTIONS_FILE} they cannot be measured afresh."
        )
    return stored


def _tallies(own: RowSteps, scores: Scores) -> dict[str, Any]:
    found = {test: counts for test, step in own.evaluations.items() if (counts := tallies(scores[step.output]))}
    return {"tallies": found} if found else {}


def _items(step: Step, metric: str, bucket: str) -> list[Item]:
    run, belongs = Results.load(step.output), parse_buckets(step.settings["buckets"])[bucket]
    measured = measure_run(step.title, run, metrics_of(run), _options(step))
    return [item for one in measured.values() for item in one.items.get(metric, ()) if belongs(item.row)]


def _cell(plan: Plan, own: RowSteps, column: Column, scores: Scores) -> Summary | None:
    if own.cost and column.cost:
        return read_json(own.cost.result)["costs"][column.cost]
    test, metric = str(column.test), str(column.metric)
    step = own.evaluations[test]
    known = scores[step.output]["parts"] | scores[step.output]["metrics"]
    if column.bucket not in known.get(metric, ()):
        if (step.output / PREDICTIONS_FILE).is_file() and (outdated := Results.load(step.output).outdated):
            raise InputError(
                f"{step.output}: has no '{metric}' that holds, since {outdated}. Delete it to run it again."
            )
        raise InputError(
            f"{plan.sweep.path}: column '{column.name}': {step.result} has no '{metric}' for the bucket "
            f"{column.bucket}.{did_you_mean(metric, known)} It has {', '.join(known)}."
        )
    if not column.retention:
        return known[metric][column.bucket]
    by_name = {other.row.name: other.evaluations[test] for other in plan.rows}
    runs = [step, *(by_name[str(column.retention[role])] for role in ("none", "full"))]
    return retention(*shared_values(*(_items(run, metric, column.bucket) for run in runs)))


def _reading_notes(plan: Plan) -> list[str]:
    notes, cost = [], plan.sweep.cost
    if plan.sweep.tests:
        unscaled = [column.name for column in plan.sweep.columns if column.metric and scale(column.metric) == 1]
        but = f" (but for {', '.join(unscaled)})" if unscaled else ""
        notes.append(
            f"Scores are times 100{but}, with a 95% interval over the test's dialogues. It does not cover "
            "the variation between trainings. A dash is an empty bucket."
        )
    notes += [
        f"{column.name} is (row - none) / (full - none), where none is '{column.retention['none']}' and full is "
        f"'{column.retention['full']}'. It is over the turns that all three answered, and a dash unless full is "
        "above none beyond its own interval."
        for column in plan.sweep.columns
        if column.retention
    ]
    if step := plan.rows[0].cost:
        notes.append(
            f"Costs are for one dialogue at a time on one device: {cost.turns} turns on one picture, and exactly "
            f"{cost.new_tokens} tokens in each answer. Times are means of {cost.repeats} dialogues after {cost.warmup} "
            f"of warm-up, with a 95% interval. Peak memory is {read_json(step.result)['run']['peak_memory']}."
        )
    return notes


def _metric_notes(plan: Plan, scores: Scores) -> list[str]:
    """What the metrics say of themselves: once if it holds for every row."""
    rows = defaultdict(list)
    for own in plan.rows:
        for test, step in own.evaluations.items():
            for note in scores[step.output]["notes"]:
                rows[test, note].append(f"'{own.row.name}'")
    return [
        f"On {test}" + f", for {', '.join(names)}" * (len(names) < len(plan.rows)) + f": {note}"
        for (test, note), names in rows.items()
    ]


def _machine_notes(steps: dict[str, dict[str, Any]]) -> list[str]:
    def sentence(machine: dict[str, Any]) -> str:
        versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
        threads = f", threads: {machine['threads']}" if machine["threads"] else ""
        return f"Ran on {machine['device']} (processes: {machine['processes']}{threads}), with {versions}."

    return list(dict.fromkeys(sentence(step["machine"]) for step in steps.values()))


def _shown(cell: dict[str, float] | None, column: Mapping[str, Any]) -> str:
    if cell is None:
        return EMPTY
    if "low" in cell:
        return format_interval(cell, 1 if column["cost"] else scale(column["metric"]))
    return f"{cell['value']:,}" if isinstance(cell["value"], int) else f"{cell['value']:.2f}"


def _numbers(cell: dict[str, float] | None, column: Mapping[str, Any]) -> list[str]:
    """The value, low, high and n."""
    if cell is None or "low" in cell:
        return figures(cell, 1 if column["cost"] else scale(column["metric"]))
    return [str(round(cell["value"], 4)), "", "", ""]


def format_results(results: Mapping[str, Any], style: str = "terminal") -> str:
    """From what `run_sweep` returns, or its JSON file holds. CSV has one number in each cell, and no notes."""
    check_format_version(results.get("format_version"), FORMAT_VERSION, "The sweep's results")
    columns = results["columns"]
    # In the header too, since a table is often copied without its notes.
    table = [["Model (SMOKE RUN: meaningless)" if results["smoke"] else "Model", "Weights", "Context"]]
    for column in columns:
        table[0] += [column["name"] + end for end in (("", " low", " high", " n") if style == "csv" else ("",))]
    counts = [
        {(test, name): text for test, own in row.get("tallies", {}).items() for name, text in own.items()}
        for row in results["rows"]
    ]
    beside = dict.fromkeys(key for own in counts for key in own)
    table[0] += [f"{test} {name}" for test, name in beside]
    for row, own in zip(results["rows"], counts, strict=True):
        table.append([row[key] for key in _LABELS])
        for column in columns:
            cell = row["cells"][column["name"]]
            table[-1] += _numbers(cell, column) if style == "csv" else [_shown(cell, column)]
        absent = "" if style == "csv" else EMPTY
        table[-1] += [own.get(key, absent if key[1] == "past_tokens" else "0") for key in beside]
    notes = [] if style == "csv" else [results["title"], *results["notes"]]
    return format_table(table, style, notes=notes, labels=len(_LABELS))


def write_tables(results: Mapping[str, Any], folder: Path, name: str) -> list[Path]:
    paths = {style: folder / f"{name}.{suffix}" for style, suffix in _SUFFIXES.items()}
    for style, path in paths.items():
        write_text(path, format_results(results, style) + "\n")
    write_json(folder / f"{name}.json", results)
    return [folder / f"{name}.json", *paths.values()]
