"""One self-contained HTML page: scores, curves, dialogues with focus maps, and what was run."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from camvr.metrics.comparison import current_scores, described_details
from camvr.metrics.intervals import Summary
from camvr.metrics.runs import Results
from camvr.metrics.scores import SECTIONS
from camvr.metrics.table import Runs, format_interval, score_notes, score_table, tally_rows
from camvr.plumbing.files import write_text
from camvr.plumbing.pages import render_page
from camvr.plumbing.tables import EMPTY, Table
from camvr.reports.samples import MAX_CHARACTERS, Gallery, PictureFinder, Talk, sample_dialogues

_LEFT, _RIGHT, _TOP, _BOTTOM = 34, 334, 10, 170  # of a curve's frame
_MAX_LABELS = 12


def _ticks(low: float, high: float) -> list[float]:
    """At most six round numbers that enclose both ends, and start at 0 unless a value lies below."""
    low, high = min(low, 0), max(high, 10)  # an axis that ends at 1 would read as fractions
    power = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if (high - low) / (power * factor) <= 5)
    return [step * count for count in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _heights(summary: Summary) -> dict[str, float]:
    return {end: 100 * summary[end] for end in ("value", "low", "high") if summary[end] is not None}


def _curve(runs: Runs, section: str, metric: str) -> dict[str, Any] | None:
    by_run = [{key: one for key, one in own.get(section, {}).get(metric, {}).items() if one} for own in runs.values()]
    groups = sorted({group for own in by_run for group in own}, key=lambda group: int(group.partition("-")[0]))
    if not groups:
        return None
    ends = [end for own in by_run for summary in own.values() for end in _heights(summary).values()]
    ticks, slot = _ticks(min(ends), max(ends)), (_RIGHT - _LEFT) / len(groups)

    def x(group: str, run: float) -> float:
        aside = (run - (len(runs) - 1) / 2) * min(4, slot / (len(runs) + 1))  # or the intervals would hide each other
        return round(_LEFT + slot * (groups.index(group) + 0.5) + aside, 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    lines = [
        [
            {"x": x(group, index), "label": f"{name}, {group}: {format_interval(summary)}, n = {summary['n']}"}
            | {end: y(height) for end, height in _heights(summary).items()}
            for group, summary in own.items()
        ]
        for index, (name, own) in enumerate(zip(runs, by_run, strict=True))
    ]
    return {
        "metric": metric,
        "lines": lines,
        "y_ticks": [(y(tick), f"{tick:g}") for tick in ticks],
        "x_ticks": [(x(group, (len(runs) - 1) / 2), group) for group in groups],
        "slanted": len(groups) > _MAX_LABELS or (len(groups) > 8 and "-" in groups[-2]),
        "frame": {"left": _LEFT, "right": _RIGHT, "bottom": _BOTTOM},
    }


def curves(runs: Runs, section: str) -> list[dict[str, Any]]:
    """One for each metric, with a line for each run. `section` is "by_turn" or "by_distance"."""
    metrics = dict.fromkeys(metric for scores in runs.values() for metric in scores.get(section, ()))
    return [curve for metric in metrics if (curve := _curve(runs, section, metric))]


def _tables(scores: Runs, differences: Runs) -> dict[str, Table]:
    tables = {name: score_table(scores, name, differences=differences) for name in ("metrics", "parts", *SECTIONS)}
    header, *rows = tables["metrics"]
    bucketed = {metric for metric, group, *_ in rows if group != "all"}
    return tables | {
        "tallies": [header, *tally_rows(scores, differences)],
        "official": [header, *(row for row in rows if row[0] not in bucketed)],
        "metrics": [header, *(row for row in rows if row[0] in bucketed)],
    }


def _side_by_side(by_run: Sequence[Mapping[str, Any]]) -> tuple[Table, Table]:
    """The keys on which all runs agree, with their value; and the others, with each run's."""

    def text(value: Any) -> str:
        return EMPTY if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)

    rows = {key: [text(own.get(key)) for own in by_run] for values in by_run for key in values}
    shared = [[key, cells[0]] for key, cells in rows.items() if len(set(cells)) == 1]
    return shared, [[key, *cells] for key, cells in rows.items() if len(set(cells)) > 1]


def write_page(
    path: Path,
    title: str,
    runs: Mapping[str, Results],
    comparison: Mapping[str, Any] | None = None,
    *,
    notes: Sequence[str] = (),
    images: Path | None = None,
    talk: Talk | None = None,
) -> None:
    """`runs` answer the same turns. The scores are those of `comparison`, which `compare` gives, or else their own."""
    scores: Runs = comparison["runs"] if comparison else {name: current_scores(name, run) for name, run in runs.items()}
    differences: Runs = comparison["differences"] if comparison else {}
    metrics = {metric for own in scores.values() for metric in own["metrics"]}
    gallery = Gallery(PictureFinder([run.folder for run in runs.values()], images))
    # Where answers are free text and only CIDEr or SPICE were asked for, a cross beside each would mislead.
    samples = sample_dialogues(list(runs.values()), gallery, marks=bool(metrics & {"acc", "ifsr"}))
    page = render_page(
        "reports/report.html",
        title=title,
        names=list(runs),
        metrics=metrics,
        notes=notes,
        warnings=comparison["warnings"] if comparison else (),
        score_notes=score_notes(scores, paired=bool(differences)),
        tables=_tables(scores, differences),
        curves={section: curves(scores, section) for section in ("by_turn", "by_distance")},
        samples=samples,
        talk=talk,
        backdrops=gallery.backdrops,
        dialogue_count=len(next(iter(runs.values())).dialogues()),
        max_characters=MAX_CHARACTERS,
        settings=_side_by_side([run.settings for run in runs.values()]),
        details=_side_by_side([described_details(own) for own in scores.values()]),
    )
    write_text(path, page)
