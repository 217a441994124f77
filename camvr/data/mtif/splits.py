"""One split, as functions of an index. Each scene and dialogue has its own generator, so order never matters."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from camvr.data.mtif.basic import dialogues as basic
from camvr.data.mtif.basic.scenes import sample_scene
from camvr.data.mtif.drawing import Figure, render
from camvr.data.mtif.full import dialogues as full
from camvr.data.mtif.full.photos import Picture
from camvr.data.mtif.full.scenes import sample_figures, scene_of
from camvr.data.mtif.full.threads import THREADS
from camvr.data.mtif.settings import MtifSettings
from camvr.data.records import Dialogue

_MAX_PICTURES = 8  # in one dialogue


@dataclass(frozen=True)
class Split:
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
        return sample_scene(rng) if self.settings.suite == "basic" else sample_figures(rng, self.name)

    def _image(self, index: int) -> Path:
        return self.folder / "images" / f"{self.name}-{index:06d}.png"

    def _picture(self, index: int) -> Picture:
        return self.photos[index] if self.photos else (scene_of(self._figures(index)), self._image(index))
