"""Scores a submission to a benchmark of composed search.

Each benchmark's module has `measure(query, ranking)`, `submissions(split, rankings)`, which gives documents by file
name, `read_submission(path, split)`, and `BY_KIND`, the metrics that are broken down.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from camvr.data.formats.composed import READERS, Split
from camvr.metrics.tasks import circo, cirr, custom, fashioniq, genecis
from camvr.metrics.tasks.rankings import Ranking, summarize
from camvr.plumbing.errors import InputError

SCORERS = {"circo": circo, "cirr": cirr, "fashioniq": fashioniq, "genecis": genecis, "custom": custom}


def _require_known_names(path: Path, split: Split, rankings: Sequence[Ranking]) -> None:
    """Names that are spelt another way would all count as misses."""
    listed, known = {name for one in rankings for name in one.gallery or ()}, split.named()
    if listed and listed.isdisjoint(known):
        raise InputError(
            f"{path}: names no picture that {split.source} names. It writes {min(listed)!r}, where the annotations "
            f"write names like {min(known)!r}."
        )


def score_composed(task: str, path: Path, annotations: Path) -> dict[str, Any]:
    """`path` is a submission file, or the folder in which `camvr eval-composed` wrote a method's files."""
    splits, scorer = READERS[task].read(annotations), SCORERS[task]
    if not all(split.has_targets for split in splits):
        raise InputError(
            f"{annotations}: has no targets, as a test split has none, so there is nothing to score. "
            "Submit the file to the benchmark's server."
        )
    if len(splits) > 1 and not path.is_dir():
        raise InputError(
            f"{path}: is not a folder, and {annotations} needs {len(splits)} submission files. "
            "Give the folder that holds them, or give --annotations one file."
        )
    if (
        path.is_dir()
        and not any(path.glob("submission*"))
        and (inner := min(path.glob("*/results.jsonl"), default=None))
    ):
        raise InputError(f"{path}: is the folder of a whole run. Give one method's, such as {inner.parent}.")
    rankings = [scorer.read_submission(path, split) for split in splits]
    for split, own in zip(splits, rankings, strict=True):
        _require_known_names(path, split, own)
    values = [list(map(scorer.measure, split.queries, own)) for split, own in zip(splits, rankings, strict=True)]
    scores = summarize(splits, values, scorer.BY_KIND)
    deepest = max(int(name.partition("@")[2]) for name in scores["metrics"])
    lists = [one.candidates if one.gallery is None else one.gallery for own in rankings for one in own]
    if short := sum(len(one) < deepest for one in lists):
        scores["notes"].append(
            f"{short:,} of {len(lists):,} lists are shorter than {deepest}; what they lack is missed."
        )
    return scores
