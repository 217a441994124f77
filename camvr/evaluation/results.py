"""What an evaluation's folder holds."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from camvr.backbones import Backbone
from camvr.data import Prediction, load_image, read_predictions
from camvr.dialogue.tensor_file import read_tensors, write_tensors
from camvr.evaluation.predict import Answered
from camvr.files import read_json

PREDICTIONS_FILE = "predictions.jsonl"
METRICS_FILE = "metrics.json"
SAMPLE_DIALOGUES = 6  # the first ones in the data, so never a flattering choice


def _focus_file(folder: Path, index: int) -> Path:
    return folder / "focus" / f"{index}.safetensors"


def save_focus(folder: Path, answered: Iterable[Answered], backbone: Backbone) -> None:
    """Keep the sample dialogues' focus maps, by turn."""
    maps: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for index, prediction, focus in answered:
        if index < SAMPLE_DIALOGUES and focus is not None:
            size = load_image(prediction.image[0]).size
            maps[index][str(prediction.turn)] = backbone.focus_on_picture(focus, size)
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
