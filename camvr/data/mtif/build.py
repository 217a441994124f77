"""Writes an MTIF folder: three splits that share no scene, their pictures and programs, and the settings.

A line of `programs/<split>.jsonl` has a dialogue's `id`, its `scenes` in the order shown, and the steps of its `turns`.
Photos are referenced, not copied.
"""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from tqdm import tqdm

from camvr.data.drawing import Figure, render
from camvr.data.formats.dialogues import Dialogue, write_dialogues
from camvr.data.mtif import basic
from camvr.data.mtif import dialogues as full
from camvr.data.mtif.scenes import Picture, choose_photos, sample_figures, scene_of
from camvr.data.mtif.settings import MtifSettings
from camvr.data.mtif.threads import THREADS
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, require_unused, staged, write_json
from camvr.plumbing.parallel import map_in_processes

UNUSABLE_FILE = "unusable_photos.json"

_MAX_PICTURES = 8  # in one dialogue

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Split:
    """One split, as functions of an index. Each scene and dialogue has its own generator, so order never matters."""

    name: str
    settings: MtifSettings
    folder: Path
    photos: Sequence[Picture] = ()  # none: the scenes are drawn

    @property
    def scene_count(self) -> int:
        return len(self.photos) or self.settings.scene_counts()[self.name]

    def draw(self, index: int) -> None:
        render(self._figures(index)).save(self._image(index))

    def dialogue(self, index: int) -> tuple[Dialogue, dict[str, Any] | None]:
        """The dialogue and, in the full suite, its program."""
        rng, dialogue_id, first = self._rng("dialogue", index), f"{self.name}-{index:06d}", index % self.scene_count
        if self.settings.suite == "basic":
            return basic.sample_dialogue(rng, dialogue_id, self._figures(first), self._image(first)), None
        # At random, or a picture would tell which one came before it.
        offsets = [0, *rng.sample(range(1, self.scene_count), min(self.scene_count, _MAX_PICTURES) - 1)]
        return full.sample_dialogue(
            rng,
            dialogue_id,
            lambda position: self._picture((first + offsets[position]) % self.scene_count),
            pictures=len(offsets),
            length=self._length(rng, index),
            kinds=self.settings.kinds or list(THREADS),
            held_out=self.name == "test",
        )

    def _rng(self, purpose: str, index: int) -> Random:
        return Random(f"{self.settings.seed}/{self.name}/{purpose}/{index}")

    def _length(self, rng: Random, index: int) -> int:
        """The longest quarter of the range goes to every other test dialogue, and to no other."""
        shortest, longest = self.settings.min_turns, self.settings.max_turns
        usual = shortest + (longest - shortest) * 3 // 4
        is_long = self.name == "test" and index % 2 == 0 and usual < longest
        return rng.randint(usual + 1, longest) if is_long else rng.randint(shortest, usual)

    def _figures(self, index: int) -> tuple[Figure, ...]:
        rng = self._rng("scene", index)
        return basic.sample_scene(rng) if self.settings.suite == "basic" else sample_figures(rng, self.name)

    def _image(self, index: int) -> Path:
        return self.folder / "images" / f"{self.name}-{index:06d}.png"

    def _picture(self, index: int) -> Picture:
        return self.photos[index] if self.photos else (scene_of(self._figures(index)), self._image(index))


def _draw_scenes(split: Split, workers: int) -> None:
    (split.folder / "images").mkdir(exist_ok=True)
    drawing = map_in_processes(split.draw, split.scene_count, workers)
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
            made = map_in_processes(split.dialogue, size, workers)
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
