"""The dialogue files that a run trains and validates on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from camvr import processes
from camvr.data import Dialogue, MtifSettings, build_mtif, check_dialogues
from camvr.data.boxes import has_boxes
from camvr.errors import InputError
from camvr.files import scratch_folder
from camvr.settings import coerce_fields, from_mapping

TINY_DATA = "tiny:mtif"


@dataclass(frozen=True)
class DataSource:
    path: str
    weight: float | None = None  # its share of each epoch, relative to the others'
    random_crop: bool | None = None  # None is the recipe's
    images: str | None = None  # likewise
    independent_turn_share: float | None = None  # likewise

    def __post_init__(self) -> None:
        coerce_fields(self)
        if self.weight is not None and not 0 < self.weight < float("inf"):
            raise InputError(f"weight must be above 0, not {self.weight}.")
        if not 0 <= (self.independent_turn_share or 0) <= 1:
            raise InputError(f"independent_turn_share must be from 0 to 1, not {self.independent_turn_share}.")


def parse_sources(train_data: Any) -> list[DataSource]:
    """From a path, or from a list of paths and mappings, which a flag spells as `[a.jsonl, b.jsonl]`."""
    if isinstance(train_data, str) and train_data.startswith("[") and train_data.endswith("]"):
        try:
            train_data = yaml.safe_load(train_data)
        except yaml.YAMLError as error:
            raise InputError(f"train_data is not a valid list: {train_data}") from error
    items = train_data if isinstance(train_data, list) else [train_data]
    entries = [item if isinstance(item, Mapping) else {"path": item} for item in items]
    if not entries or not all(entry.get("path") for entry in entries):
        raise InputError("train_data must be a path, or a list whose every item has a path.")
    sources = [from_mapping(DataSource, entry, f"train_data, item {n}") for n, entry in enumerate(entries, start=1)]
    if len({source.weight is None for source in sources}) > 1:
        raise InputError("train_data: give every item a weight, or none. A weight is a share of each epoch.")
    return sources


@cache
def _tiny_mtif() -> Path:
    build_mtif(
        folder := scratch_folder(),
        MtifSettings(dialogues=20, val_dialogues=3, test_dialogues=1, train_scenes=4, suite="basic"),
    )
    return folder


def locate(path: str, split: str) -> Path:
    return _tiny_mtif() / f"{split}.jsonl" if path == TINY_DATA else Path(path)


def read_answered(path: Path, *, together: bool, skip_bad: bool, **reading: Any) -> tuple[list[Dialogue], int]:
    """A file's dialogues, and how many were skipped.

    With `together`, the processes share the decoding of its images, and all come to the same result.
    """
    if together:
        reading |= {"image_share": processes.share(), "gather": processes.from_all}
    result = check_dialogues(path, **reading)
    dialogues = result.accept(skip_bad=skip_bad)
    for dialogue in dialogues:
        if not any(turn.answers or has_boxes(turn) for turn in dialogue.turns):
            raise InputError(
                f"{path}: dialogue '{dialogue.id}' has no 'answers' to learn from. Add them, or remove it."
            )
    return dialogues, len(result.skipped)
