"""What an evaluation's folder holds."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from camvr.data import Prediction, read_predictions
from camvr.dialogue.tensor_file import read_tensors, write_tensors
from camvr.evaluation.answers import Answered
from camvr.files import read_json
from camvr.metrics.run_files import METRICS_FILE, PREDICTIONS_FILE


def _focus_file(folder: Path, index: int) -> Path:
    return folder / "focus" / f"{index}.safetensors"


def save_focus(folder: Path, answered: Iterable[Answered]) -> None:
    """Keep the sample dialogues' focus maps, by turn."""
    maps: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for index, prediction, focus in answered:
        if focus is not None:
            maps[index][str(prediction.turn)] = focus
    for index, by_turn in maps.items():
        write_tensors(_focus_file(folder, index), by_turn)


@dataclass(frozen=True)
class Results:
    folder: Path
    predictions: list[Prediction]
    scores: dict[str, Any]

    @classmethod
    def load(cls, folder: Path) -> "Results":
        return cls(folder, read_predictions(folder / PREDICTIONS_FILE), read_json(folder / METRICS_FILE))

    def focus(self, index: int) -> dict[int, Tensor]:
        path = _focus_file(self.folder, index)
        return {int(turn): focus for turn, focus in read_tensors(path)[0].items()} if path.is_file() else {}
