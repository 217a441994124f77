"""Gathers a finished sweep's cells from its steps' own files, with a record of what ran."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from camvr.errors import InputError, did_you_mean
from camvr.experiments.entries import Column
from camvr.experiments.plan import Plan, RowSteps
from camvr.experiments.retention import retention, values_by_dialogue
from camvr.experiments.steps import Step, read_record
from camvr.files import read_json
from camvr.metrics.table import scale

FORMAT_VERSION = 1


def collect_results(plan: Plan) -> dict[str, Any]:
    """The content of the table's JSON file."""
    sweep, steps = plan.sweep, {_place(plan, step): _describe(step) for step in plan.steps()}
    rows: list[dict[str, Any]] = [
        {
            "name": own.row.name,
            "weights": "as given" if own.row.model else "trained here" if own.training else "untrained",
            "context": " / ".join(dict.fromkeys(read_json(step.result)["run"]["context"] for step in _measured(own))),
            "cells": {column.name: _cell(plan, own, column) for column in sweep.columns},
            "training": own.training and _place(plan, own.training),
            "evaluations": {test: _place(plan, step) for test, step in own.evaluations.items()},
            "cost": own.cost and _place(plan, own.cost),
        }
        for own in plan.rows
    ]
    return {
        "format_version": FORMAT_VERSION,
        "title": sweep.title,
        "smoke": sweep.is_smoke,
        "columns": list(map(asdict, sweep.columns)),
        "rows": rows,
        "notes": [*sweep.notes, *_reading_notes(plan), *_metric_notes(plan), *_machine_notes(steps)],
        "steps": steps,
    }


def _place(plan: Plan, step: Step) -> str:
    return step.folder.relative_to(plan.out.absolute()).as_posix()


def _measured(own: RowSteps) -> list[Step]:
    return list(own.evaluations.values()) or own.steps()


def _describe(step: Step) -> dict[str, Any]:
    """As it was when it ran, which may have been in another sweep and on another machine."""
    record, result = read_record(step.folder), read_json(step.result)
    run = result["backbone" if step.kind == "train" else "run"]
    return {key: record[key] for key in ("kind", "identity", "settings", "machine")} | {"run": run}


def _cell(plan: Plan, own: RowSteps, column: Column) -> dict[str, float] | None:
    if own.cost and column.cost:
        return read_json(own.cost.result)["costs"][column.cost]
    test, metric = str(column.test), str(column.metric)
    step = own.evaluations[test]
    scores = read_json(step.result)
    known = scores["parts"] | scores["metrics"]
    if column.bucket not in known.get(metric, ()):
        raise InputError(
            f"{plan.sweep.path}: column '{column.name}': {step.result} has no '{metric}' for the bucket "
            f"{column.bucket}.{did_you_mean(metric, known)} It has {', '.join(known)}."
        )
    if not column.retention:
        return known[metric][column.bucket]
    by_name = {other.row.name: other.evaluations[test] for other in plan.rows}
    runs = [step, *(by_name[str(column.retention[role])] for role in ("none", "full"))]
    return retention(*(values_by_dialogue(run.output, metric, column.bucket, run.settings["buckets"]) for run in runs))


def _reading_notes(plan: Plan) -> list[str]:
    notes, cost = [], plan.sweep.cost
    if plan.sweep.tests:
        unscaled = [column.name for column in plan.sweep.columns if column.metric and scale(column.metric) == 1]
        but = f" (but for {', '.join(unscaled)})" if unscaled else ""
        notes.append(
            f"Scores are times 100{but}, with a 95% bootstrap interval over the test's dialogues. It does not cover "
            "the variation between trainings. A dash is an empty bucket."
        )
    notes += [
        f"{column.name} is (row - none) / (full - none), where none is '{column.retention['none']}' and full is "
        f"'{column.retention['full']}'. It is a dash unless full is above none beyond its own interval."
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


def _metric_notes(plan: Plan) -> list[str]:
    """What the metrics say of themselves: once if it holds for every row."""
    rows = defaultdict(list)
    for own in plan.rows:
        for test, step in own.evaluations.items():
            for note in read_json(step.result)["notes"]:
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
