"""The report on evaluations whose dialogues are at hand."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from camvr.data import Dialogue
from camvr.evaluation.answers import prediction_for
from camvr.metrics.comparison import compare
from camvr.metrics.runs import Results, place
from camvr.reports import write_page
from camvr.reports.talk import Talk


def write_report(
    path: Path,
    title: str,
    dialogues: Sequence[Dialogue],
    runs: Mapping[str, Results],
    notes: Sequence[str] = (),
    talk: Talk | None = None,
) -> None:
    """`runs` are evaluations of `dialogues`, which know where the pictures are now. Several runs are compared."""
    asked = (prediction_for(dialogue, step) for dialogue in dialogues for step in range(len(dialogue.turns)))
    images = {place(row): [str(Path(name).expanduser().resolve()) for name in row.image] for row in asked}
    located = {
        name: replace(run, predictions=[replace(row, image=images.get(place(row), ())) for row in run.predictions])
        for name, run in runs.items()
    }
    write_page(path, title, located, compare(runs) if len(runs) > 1 else None, notes=notes, talk=talk)
