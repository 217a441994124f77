"""One page with the scores, the replies that could not be used, and sample queries."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from camvr.data.composed import Picture, Split
from camvr.data.pages import data_url, render_page, thumbnail
from camvr.evaluation.composed.inputs import shown
from camvr.evaluation.composed.scoring import ROWS_FILE, Results
from camvr.files import write_text
from camvr.metrics.table import score_notes, score_table

_SAMPLES, _TOP, _SIDE = 12, 5, 128
_MOST_UNUSABLE = 100  # for each method


def write_report(path: Path, splits: Sequence[Split], results: Mapping[str, Results], scores: dict[str, Any]) -> None:
    @cache
    def picture(source: Picture) -> str:
        return data_url(thumbnail(shown(source), _SIDE))

    places = [(number, row) for number, split in enumerate(splits) for row in range(len(split.queries))]
    count = min(_SAMPLES, len(places))
    samples = [
        (splits[number], splits[number].queries[row], {name: own[number][row] for name, own in results.items()})
        for number, row in (places[step * len(places) // count] for step in range(count))
    ]
    unusable = {
        name: [(splits[number], own[number][row]) for number, row in places if own[number][row].failure]
        for name, own in results.items()
    }
    methods, differences = scores["methods"], scores["differences"]
    gaps = {f"{name} minus {next(iter(methods))}": gap | {"unit": "queries"} for name, gap in differences.items()}
    page = render_page(
        "evaluation/composed/report.html",
        title=f"Composed search: {scores['run']['task']}",
        table=score_table(methods, "metrics", "by_kind"),
        gaps=score_table(gaps),
        notes=score_notes(methods)[0 if scores["metrics"] else 1 :],
        unusable={name: own for name, own in unusable.items() if own},
        most_unusable=_MOST_UNUSABLE,
        rows_file=ROWS_FILE,
        samples=samples,
        top=_TOP,
        picture=picture,
        run=json.dumps(scores["run"], indent=2),
    )
    write_text(path, page)
