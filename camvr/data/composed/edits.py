"""Scenes of two or three shapes, the edits that can be made to them, and the words for those edits."""

from dataclasses import dataclass
from itertools import product
from random import Random
from typing import NamedTuple

from camvr.data.mtif.drawing import COLORS, Figure

SHAPES = ("circle", "square", "triangle", "star", "cross")  # no diamond: it is too like a turned square
SIZES = {"recolor": (2, 3), "reshape": (2, 3), "add": (2,), "remove": (3,), "replace": (2, 3)}  # before the edit

_QUADRANTS = ((0.26, 0.26), (0.74, 0.26), (0.26, 0.74), (0.74, 0.74))
_WORDINGS = {
    "recolor": (
        "make the {old.shape} {new.color}",
        "the {old.shape} should be {new.color} instead",
        "paint the {old.color} shape {new.color}",
    ),
    "reshape": (
        "turn the {old.shape} into a {new.shape}",
        "the {old.color} shape should be a {new.shape} instead",
        "change the {old.shape} to a {new.shape} of the same color",
    ),
    "add": ("add {a_new}", "the same, but also with {a_new}", "put {a_new} next to the others"),
    "remove": ("remove the {old.shape}", "the same, but without the {old.color} shape", "take away the {old}"),
    "replace": (
        "replace the {old.shape} with {a_new}",
        "swap the {old.color} shape for {a_new}",
        "show {a_new} instead of the {old}",
    ),
}


class Item(NamedTuple):
    color: str
    shape: str

    def __str__(self) -> str:
        return f"{self.color} {self.shape}"


Scene = tuple[Item, ...]  # sorted, so that scenes of the same items are equal

_ITEMS = [Item(*pair) for pair in product(COLORS, SHAPES)]


def _is_plain(items: Scene) -> bool:
    """Whether a colour or a shape alone names one item."""
    return len({item.color for item in items}) == len({item.shape for item in items}) == len(items)


@dataclass(frozen=True)
class Edit:
    old: Item | None
    new: Item | None

    @property
    def kind(self) -> str:
        if not self.old or not self.new:
            return "remove" if self.old else "add"
        if self.old.shape == self.new.shape:
            return "recolor"
        return "reshape" if self.old.color == self.new.color else "replace"

    def apply(self, scene: Scene) -> Scene | None:
        """None where the edit does not fit the scene."""
        if self.new in scene or (self.old and self.old not in scene):
            return None
        items = tuple(sorted(item for item in (*scene, self.new) if item and item != self.old))
        return items if _is_plain(items) else None

    def words(self, rng: Random) -> str:
        a_new = f"{'an' if str(self.new)[0] in 'aeiou' else 'a'} {self.new}"
        return rng.choice(_WORDINGS[self.kind]).format(old=self.old, new=self.new, a_new=a_new)


def sample_scene(rng: Random, size: int) -> Scene:
    return tuple(sorted(map(Item, rng.sample(list(COLORS), size), rng.sample(SHAPES, size))))


def possible_edits(scene: Scene, kind: str) -> list[Edit]:
    edits = (Edit(old, new) for old in (None, *scene) for new in (None, *_ITEMS) if old != new)
    return [edit for edit in edits if edit.kind == kind and edit.apply(scene)]


def lay_out(rng: Random, scene: Scene) -> list[Figure]:
    places = rng.sample(_QUADRANTS, len(scene))
    return [
        Figure(*item, x + rng.uniform(-0.03, 0.03), y + rng.uniform(-0.03, 0.03), rng.uniform(0.18, 0.21))
        for item, (x, y) in zip(scene, places, strict=True)
    ]
