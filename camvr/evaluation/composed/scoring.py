"""A method's scores and files, and the page that shows them with sample queries."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from camvr.data.formats.composed import Picture, Split
from camvr.evaluation.composed.methods import Result, shown
from camvr.metrics.table import score_notes, score_table
from camvr.metrics.tasks.composed import SCORERS
from camvr.metrics.tasks.rankings import Values, summarize
from camvr.plumbing.files import write_json, write_json_lines, write_text
from camvr.plumbing.images import data_url, thumbnail
from camvr.plumbing.pages import render_page

ROWS_FILE = "results.jsonl"

Results = Sequence[Sequence[Result]]  # a list for each split

_SAMPLES, _TOP, _SIDE = 12, 5, 128
_MOST_UNUSABLE = 100  # for each method


def _values(task: str, results: Results) -> list[list[Values]]:
    measure = SCORERS[task].measure
    return [[measure(one.query, one.ranking) if one.query.targets else {} for one in own] for own in results]


def score_method(task: str, splits: Sequence[Split], results: Results) -> dict[str, Any]:
    flat = [one for own in results for one in own]
    unusable = Counter(one.failure for one in flat if one.failure)
    long = sum(one.pieces > 1 for one in flat)
    scores = summarize(splits, _values(task, results), SCORERS[task].BY_KIND if splits[0].has_targets else ())
    notes = [*scores["notes"], *(note for split in splits for note in split.notes)]
    if not splits[0].has_targets:
        notes.append("This split has no targets, so there is nothing to score. Send the submission to its benchmark.")
    if unusable:
        kinds = ", ".join(f"{kind}: {count:,}" for kind, count in unusable.most_common())
        fate = "They score as misses, and their" if splits[0].has_targets else "Their"
        notes.append(
            f"{unusable.total():,} of {len(flat):,} replies could not be used ({kinds}). {fate} lists in the "
            "submission are empty, which a benchmark's server may refuse. Repeat the command to ask for them again."
        )
    if long:
        notes.append(f"{long:,} of {len(flat):,} texts were longer than the encoder takes, and were read in pieces.")
    return scores | {"notes": notes, "queries": len(flat), "unusable": dict(unusable), "long_descriptions": long}


def difference(task: str, splits: Sequence[Split], results: Results, base: Results) -> dict[str, Any]:
    """`results` minus `base`, query by query."""
    gaps = [
        [{name: one[name] - other[name] for name in one} for one, other in zip(*pair, strict=True)]
        for pair in zip(_values(task, results), _values(task, base), strict=True)
    ]
    return {"metrics": summarize(splits, gaps, (), paired=True)["metrics"]}


def write_method(folder: Path, task: str, splits: Sequence[Split], results: Results) -> list[str]:
    """Returns the names of the submission files."""
    rows = (
        {"split": split.name, **one.to_dict(), "scores": values}
        for split, own, measured in zip(splits, results, _values(task, results), strict=True)
        for one, values in zip(own, measured, strict=True)
    )
    write_json_lines(folder / ROWS_FILE, rows)
    names = []
    for split, own in zip(splits, results, strict=True):
        for name, document in SCORERS[task].submissions(split, [one.ranking for one in own]).items():
            write_json(folder / name, document, indent=None)  # CIRR's server takes at most 5 MB
            names.append(name)
    return names


def write_report(path: Path, splits: Sequence[Split], results: Mapping[str, Results], scores: dict[str, Any]) -> None:
    """One page with the scores, the replies that could not be used, and sample queries."""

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
