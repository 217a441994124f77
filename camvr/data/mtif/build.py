"""Writes an MTIF folder: three splits that share no scene, their pictures and programs, and the settings."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tqdm import tqdm

from camvr.data.dialogue_file import write_dialogues
from camvr.data.mtif.full.photos import Picture, choose_photos
from camvr.data.mtif.settings import MtifSettings
from camvr.data.mtif.splits import Split
from camvr.data.mtif.workers import map_indices
from camvr.data.records import Dialogue
from camvr.errors import InputError
from camvr.files import StrPath, require_unused, staged, write_json

UNUSABLE_FILE = "unusable_photos.json"

logger = logging.getLogger(__name__)


def _draw_scenes(split: Split, workers: int) -> None:
    (split.folder / "images").mkdir(exist_ok=True)
    drawing = map_indices(split.draw, split.scene_count, workers)
    for _ in tqdm(drawing, desc=f"Drawing {split.name} scenes", total=split.scene_count, delay=2):
        pass


def _write_split(split: Split, workers: int) -> dict[str, Any]:
    size, kinds = split.settings.split_sizes()[split.name], Counter[str | None]()
    with ExitStack() as stack:
        if split.settings.suite == "full":
            path = split.folder / "programs" / f"{split.name}.jsonl"
            path.parent.mkdir(exist_ok=True)
            programs = stack.enter_context(path.open("w", encoding="utf-8", newline="\n"))

        def dialogues() -> Iterator[Dialogue]:
            made = map_indices(split.dialogue, size, workers)
            for dialogue, program in tqdm(made, desc=f"Writing {split.name} dialogues", total=size, delay=2):
                kinds.update(turn.kind for turn in dialogue.turns)
                if program:
                    programs.write(json.dumps(program, ensure_ascii=False) + "\n")
                yield dialogue

        write_dialogues(split.folder / f"{split.name}.jsonl", dialogues())
    return {"dialogues": size, "scenes": split.scene_count, "turns": kinds.total(), "kinds": dict(kinds.most_common())}


def _require_kinds(settings: MtifSettings, splits: dict[str, Any]) -> None:
    for kind in settings.kinds or ():
        if not any(kind in split["kinds"] for split in splits.values()):
            mend = "add photos with more objects" if settings.annotations else "allow more scenes"
            raise InputError(
                f"No turn of the kind '{kind}' fitted into these dialogues. "
                f"Raise max_turns or dialogues, {mend}, or leave the kind out."
            )


def build_mtif(out: StrPath, settings: MtifSettings, *, workers: int = 1) -> dict[str, Any]:
    """Fill a new folder, and return each split's counts. The number of `workers` changes no byte."""
    if workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}.")
    require_unused(Path(out), "--out")
    photos: dict[str, list[Picture]] = {}
    unusable: dict[str, list[str]] = {}
    if settings.annotations is not None and settings.images is not None:
        annotations, images = (Path(path).expanduser().resolve() for path in (settings.annotations, settings.images))
        photos, unusable = choose_photos(annotations, images, settings.scene_counts(), settings.seed)
    splits = {}
    with staged(Path(out)) as folder:
        folder.mkdir()
        for name in settings.split_sizes():
            split = Split(name, settings, folder, photos.get(name, ()))
            if settings.render and not photos:
                _draw_scenes(split, workers)
            splits[name] = _write_split(split, workers)
        _require_kinds(settings, splits)
        settings.save(folder / "mtif.json")
        if unusable:
            write_json(folder / UNUSABLE_FILE, unusable)
    for reason, names in unusable.items():
        logger.warning("Photos left out, %s: %d. %s lists them.", reason, len(names), Path(out) / UNUSABLE_FILE)
    return {"splits": splits, "unusable_photos": {reason: len(names) for reason, names in unusable.items()}}
