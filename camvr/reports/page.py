"""One self-contained HTML page: scores, curves, dialogues with focus maps, and what was run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from camvr.data.pages import render_page
from camvr.files import write_text
from camvr.metrics.comparison import described_details
from camvr.metrics.runs import Results
from camvr.metrics.styles import EMPTY, Table
from camvr.metrics.table import Runs, score_notes, score_table
from camvr.reports.curves import curves
from camvr.reports.pictures import PictureFinder
from camvr.reports.samples import MAX_CHARACTERS, Gallery, sample_dialogues


def _side_by_side(by_run: Sequence[Mapping[str, Any]]) -> Table:
    """A row for each key, which has one value only where all runs agree."""

    def text(value: Any) -> str:
        return EMPTY if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)

    rows = {key: [text(own.get(key)) for own in by_run] for values in by_run for key in values}
    return [[key, *(cells if len(set(cells)) > 1 else cells[:1])] for key, cells in rows.items()]


def write_page(
    path: Path,
    title: str,
    runs: Mapping[str, Results],
    comparison: Mapping[str, Any] | None = None,
    *,
    notes: Sequence[str] = (),
    images: Path | None = None,
) -> None:
    """`runs` answer the same turns. The scores are those of `comparison`, which `compare` gives, or else their own."""
    scores: Runs = comparison["runs"] if comparison else {name: run.scores for name, run in runs.items()}
    differences: Runs = comparison["differences"] if comparison else {}
    metrics = {metric for own in scores.values() for metric in own["metrics"]}
    gallery = Gallery(PictureFinder([run.folder for run in runs.values()], images))
    # Where answers are free text and only CIDEr or SPICE were asked for, a cross beside each would mislead.
    samples = sample_dialogues(list(runs.values()), gallery, marks=bool(metrics & {"acc", "ifsr"}))
    sections = ("metrics", "parts", "by_turn", "by_distance", "by_kind")
    page = render_page(
        "reports/report.html",
        title=title,
        names=list(runs),
        metrics=metrics,
        notes=notes,
        warnings=comparison["warnings"] if comparison else (),
        score_notes=score_notes(scores, paired=bool(differences)),
        tables={section: score_table(scores, section, differences=differences) for section in sections},
        curves={section: curves(scores, section) for section in ("by_turn", "by_distance")},
        samples=samples,
        backdrops=gallery.backdrops,
        dialogue_count=len(next(iter(runs.values())).dialogues()),
        max_characters=MAX_CHARACTERS,
        settings=_side_by_side([run.settings for run in runs.values()]),
        details=_side_by_side([described_details(own) for own in scores.values()]),
    )
    write_text(path, page)
