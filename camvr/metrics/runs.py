"""Finished runs, read back: an evaluation's folder, or a bare predictions file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from camvr.data import Prediction, read_predictions
from camvr.metrics.scores import FORMAT_VERSION, SCORING_VERSION, predictions_digest
from camvr.plumbing.errors import InputError, check_format_version, first_line
from camvr.plumbing.files import read_json

PREDICTIONS_FILE = "predictions.jsonl"
ITEMS_FILE = "items.jsonl"
SUBMISSION_FILE = "submission.json"
METRICS_FILE = "metrics.json"

Place = tuple[str, int]  # a dialogue's id, and a turn


def place(row: Prediction) -> Place:
    return row.dialogue_id, row.turn


def focus_file(folder: Path, index: int) -> Path:
    return folder / "focus" / f"{index}.safetensors"


def _why_outdated(scores: Mapping[str, Any], predictions: Sequence[Prediction]) -> str:
    if scores.get("scoring_version") != SCORING_VERSION:
        return "its stored scores follow the rules of another version of camvr"
    if scores.get("predictions_digest") != predictions_digest(predictions):
        return f"its {PREDICTIONS_FILE} has changed since it was scored"
    return ""


@dataclass(frozen=True)
class Results:
    folder: Path
    predictions: list[Prediction]
    scores: dict[str, Any]  # as stored, and empty for a bare predictions file
    outdated: str = ""  # why `scores` must not be shown: `comparison.current_scores` gives those that may

    @classmethod
    def load(cls, path: Path) -> "Results":
        if not path.is_dir():
            return cls(path.parent, read_predictions(path), {})
        if not (path / METRICS_FILE).is_file():
            raise InputError(
                f"{path}: has no {METRICS_FILE}, so it is not a finished evaluation. "
                "Let `camvr eval` finish, or give a predictions file."
            )
        scores = read_json(path / METRICS_FILE)
        check_format_version(scores.get("format_version", 1), FORMAT_VERSION, path / METRICS_FILE)
        if not isinstance(scores.get("metrics"), dict):
            raise InputError(f"{path / METRICS_FILE}: holds no scores of camvr's. Give {path / PREDICTIONS_FILE}.")
        predictions = read_predictions(path / PREDICTIONS_FILE)
        return cls(path, predictions, scores, _why_outdated(scores, predictions))

    @property
    def settings(self) -> dict[str, Any]:
        return self.scores.get("run", {})

    def dialogues(self) -> dict[str, list[Prediction]]:
        """Each dialogue's turns in order. The dialogues keep the order of the data."""
        found: dict[str, list[Prediction]] = {}
        for row in self.predictions:
            found.setdefault(row.dialogue_id, []).append(row)
        return {key: sorted(rows, key=place) for key, rows in found.items()}

    def focus(self, index: int) -> dict[int, np.ndarray]:
        """By turn, the maps that were kept for the dialogue at this place in the data."""
        path = focus_file(self.folder, index)
        try:
            maps = load_file(path) if self.settings and path.is_file() else {}
        except SafetensorError as error:
            raise InputError(f"{path}: is not a whole safetensors file ({first_line(error)}). Delete it.") from error
        return {int(turn): focus for turn, focus in maps.items()}


def _short_name(path: Path, others: Sequence[Path]) -> str:
    """As few of the path's last parts as tell it from the others."""

    def spellings(one: Path) -> list[str]:
        parts = (one.parent if one.name == PREDICTIONS_FILE else one if one.is_dir() else one.with_suffix("")).parts
        return [*("/".join(parts[-count:]) for count in range(1, len(parts))), str(one)]

    taken = {name for other in others if other != path for name in spellings(other)}
    return next((name for name in spellings(path) if name not in taken), str(path))


def open_runs(words: Sequence[str]) -> dict[str, Results]:
    """Each word is a path, or NAME=PATH. The runs are refused unless they answer the same turns."""
    given = []
    for word in words:
        name, _, text = word.partition("=")
        if not text or Path(word).expanduser().exists():  # a folder may well be called lr=0.1
            name, text = "", word
        given.append((name.strip(), Path(text).expanduser()))
    unnamed = [path.resolve() for name, path in given if not name]
    runs: dict[str, Results] = {}
    for name, path in given:
        if (name := name or _short_name(path.resolve(), unnamed)) in runs:
            raise InputError(f"Two runs are called '{name}'. Give each once, or name them as NAME=PATH.")
        runs[name] = Results.load(path)
    require_same_turns(runs)
    return runs


def require_same_turns(runs: Mapping[str, Results]) -> None:
    turns = {name: {place(row): sorted(row.references) for row in run.predictions} for name, run in runs.items()}
    (first, expected), *others = turns.items()
    for name, found in others:
        for has, lacks in ((first, name), (name, first)):
            if absent := [key for key in turns[has] if key not in turns[lacks]]:
                raise InputError(
                    f"'{lacks}' lacks {len(absent):,} of the {len(turns[has]):,} turns of '{has}', such as turn "
                    f"{absent[0][1]} of {absent[0][0]!r}. Evaluate both on the same dialogues."
                )
        if changed := [key for key in expected if found[key] != expected[key]]:
            key = changed[0]
            raise InputError(
                f"'{first}' and '{name}' have different references on {len(changed):,} of {len(expected):,} turns, "
                f"such as turn {key[1]} of {key[0]!r}: {expected[key]!r:.60} and {found[key]!r:.60}. "
                "Evaluate both on the same data."
            )
