"""Raters' files as means, intervals and agreement, and as a table."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from camvr.metrics.intervals import Bounds, Summary, gap_bounds, interval
from camvr.metrics.table import figures, format_interval
from camvr.plumbing.errors import InputError
from camvr.plumbing.tables import EMPTY, Table, format_table, printable
from camvr.ratings.files import DIMENSIONS, FORMAT_VERSION, SCALE, Key, RaterFile, Response, read_rater_file

_POINTS = (1, len(SCALE))

logger = logging.getLogger(__name__)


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


def _read_all(paths: Sequence[Path], key: Key) -> list[RaterFile]:
    found: dict[str, tuple[Path, RaterFile]] = {}
    for path in paths:
        file = read_rater_file(path, key)
        if (name := file.rater.casefold()) in found:
            raise InputError(
                f"{found[name][0]} and {path} are both from the rater {file.rater!r}. Keep the later one; "
                "or, if they are two people, change 'rater' in one."
            )
        found[name] = path, file
    return [file for _, file in found.values()]


def _summary(by_rater: Sequence[Mapping[Response, int]], system: str, bounds: Bounds) -> Summary | None:
    """Each response counts once, with the mean of those who rated it."""
    responses = sorted({response for own in by_rater for response in own if response.system == system})
    means = [fmean(own[response] for own in by_rater if response in own) for response in responses]
    return interval([response.dialogue_id for response in responses], means, bounds)


def _gaps(own: Mapping[Response, int], baseline: str) -> dict[Response, int]:
    """Within one rater and one turn, so that a strict rater or a hard question cancels out."""
    pairs = {response: response._replace(system=baseline) for response in own}
    return {response: own[response] - own[other] for response, other in pairs.items() if other in own}


def merge_ratings(key_file: Path, paths: Sequence[Path]) -> dict[str, Any]:
    """What is unrated is counted for each rater, and left out of everything else."""
    key = Key.load(key_file)
    files, responses = _read_all(paths, key), list(key.responses().values())
    rated = {file.rater: sum(map(len, file.ratings.values())) for file in files}
    if not any(rated.values()):
        raise InputError(f"{', '.join(map(str, paths))}: nothing is rated. Rate some answers, and save again.")
    baseline, others = key.baseline, [system for system in key.systems if system != key.baseline]
    merged: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "study": key.study,
        "dialogues": len(key.dialogues),
        "raters": {name: {"rated": n, "unrated": len(responses) * len(DIMENSIONS) - n} for name, n in rated.items()},
        "baseline": baseline,
        "systems": {system: {} for system in (baseline, *others)},
        "differences": {system: {} for system in others},
        "agreement": {},
    }
    for name in DIMENSIONS:
        by_rater = [{one: points[name] for one, points in file.ratings.items() if name in points} for file in files]
        for system in key.systems:
            merged["systems"][system][name] = _summary(by_rater, system, _POINTS)
        for system in others:
            gaps = [_gaps(own, baseline) for own in by_rater]
            merged["differences"][system][name] = _summary(gaps, system, gap_bounds(_POINTS))
        units = [[own[response] for own in by_rater if response in own] for response in responses]
        merged["agreement"][name] = {"alpha": ordinal_alpha(units), "n": sum(len(unit) > 1 for unit in units)}
    return merged


def _notes(merged: Mapping[str, Any]) -> list[str]:
    notes = [
        "Means on a scale of 1 to 5, with a 95% interval over dialogues.",
        "'B vs A' is B minus A, by the same rater on the same turn.",
        "Agreement is Krippendorff's ordinal alpha: 1 is full, and 0 is that of chance.",
    ]
    if any(one["alpha"] is None for one in merged["agreement"].values()):
        notes.append("Alpha is undefined unless two raters rated the same answers, and not all alike.")
    return notes + [
        f"Rater '{name}' gave {own['rated']:,} of {own['rated'] + own['unrated']:,} ratings, "
        f"and left {own['unrated']:,} unrated."
        for name, own in merged["raters"].items()
    ]


def _long_table(merged: Mapping[str, Any]) -> Table:
    paired = ["difference", "difference_low", "difference_high", "difference_n"]
    rows = [["system", "dimension", "value", "low", "high", "n", *paired, "alpha"]]
    for system, own in merged["systems"].items():
        for name in DIMENSIONS:
            gap, alpha = merged["differences"].get(system, {}).get(name), merged["agreement"][name]["alpha"]
            agreement = "" if alpha is None else f"{alpha:z.4f}"
            rows.append([system, name, *figures(own[name], 1), *figures(gap, 1), agreement])
    return rows


def format_ratings(merged: Mapping[str, Any], style: str = "terminal") -> str:
    """For CSV the notes are logged, so that the text is a table and nothing else."""
    if style == "csv":
        logger.info("%s", "\n".join(map(printable, _notes(merged))))
        return format_table(_long_table(merged), style)
    rows = [["system", *DIMENSIONS]]
    for system, own in merged["systems"].items():
        rows.append([system, *(format_interval(own[name], 1) for name in DIMENSIONS)])
    for system, own in merged["differences"].items():
        gaps = [format_interval(own[name], 1, signed=True) for name in DIMENSIONS]
        rows.append([f"{system} vs {merged['baseline']}", *gaps])
    alphas = [merged["agreement"][name]["alpha"] for name in DIMENSIONS]
    rows.append(["agreement", *(EMPTY if alpha is None else f"{alpha:z.2f}" for alpha in alphas)])
    return format_table(rows, style, notes=_notes(merged))
