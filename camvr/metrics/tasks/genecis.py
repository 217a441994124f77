"""GeneCIS's Recall. It has no submission format, so camvr's is `{row: [places in [target] + gallery, best first]}`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from camvr.data.formats.composed import Query, Split
from camvr.metrics.tasks.rankings import Ranking, Values, lists_by_id, recalls
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import read_json

BY_KIND = ("recall@1", "recall@2", "recall@3")


def _file_name(split: Split) -> str:
    return f"submission.{split.name}.json"


def measure(query: Query, ranking: Ranking) -> Values:
    """Only place 0 is right, even where the gallery repeats the target."""
    return recalls(ranking.candidates or (), [0], (1, 2, 3))


def submissions(split: Split, rankings: Sequence[Ranking]) -> dict[str, Any]:
    pairs = zip(split.queries, rankings, strict=True)
    return {_file_name(split): {query.id: list(one.candidates or ()) for query, one in pairs}}


def read_submission(path: Path, split: Split) -> list[Ranking]:
    path = path / _file_name(split) if path.is_dir() else path
    if re.fullmatch(r"submission\.(focus|change)_\w+\.json", path.name) and path.name != _file_name(split):
        raise InputError(f"{path}: is named for another task than {split.name}. Give the annotations of its own.")
    lists = lists_by_id(read_json(path), split, path)
    for query, places in zip(split.queries, lists, strict=True):
        if not set(places) <= set(map(str, range(len(query.candidates)))):
            raise InputError(
                f"{path}: query '{query.id}' must list places in [target] + gallery, "
                f"from 0 to {len(query.candidates) - 1}."
            )
    return [Ranking(candidates=list(map(int, places))) for places in lists]
