"""One self-contained HTML page: scores, curves, dialogues with focus maps, and what was run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from camvr.data.pages import render_page
from camvr.files import write_text
from camvr.metrics.buckets import SECTIONS
from camvr.metrics.comparison import described_details
from camvr.metrics.runs import Results
from camvr.metrics.stored import current_scores
from camvr.metrics.styles import EMPTY, Table
from camvr.metrics.table import Runs, score_notes, score_table, tally_rows
from camvr.reports.curves import curves
from camvr.reports.pictures import PictureFinder
from camvr.reports.samples import MAX_CHARACTERS, Gallery, sample_dialogues
from camvr.reports.talk import Talk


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
