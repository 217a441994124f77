"""Keeps focus maps in an evaluation's folder, where `Results` finds them again."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from torch import Tensor

from camvr.dialogue.tensor_file import write_tensors
from camvr.evaluation.answers import Answered
from camvr.metrics.runs import focus_file


def save_focus(folder: Path, answered: Iterable[Answered]) -> None:
    """Keep the sample dialogues' focus maps, by turn."""
    maps: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for index, prediction, focus in answered:
        if focus is not None:
            maps[index][str(prediction.turn)] = focus.float()
    for index, by_turn in maps.items():
        write_tensors(focus_file(folder, index), by_turn)
