"""Scene graphs, for drawn pictures and photos alike, and the geometry that questions use."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from zlib import crc32

from camvr.data.mtif.drawing import COLORS, REACH, Box, Figure

SHAPES = tuple(REACH)
CELLS = (
    *("top left", "top center", "top right"),
    *("middle left", "center", "middle right"),
    *("bottom left", "bottom center", "bottom right"),
)
LINES = {
    **{f"{name} row": CELLS[3 * row : 3 * row + 3] for row, name in enumerate(("top", "middle", "bottom"))},
    **{f"{name} column": CELLS[column::3] for column, name in enumerate(("left", "middle", "right"))},
}
HALVES = ("left half", "right half")
# The axis of each direction, and whether it points to smaller coordinates.
DIRECTIONS = {"left": (0, True), "right": (0, False), "above": (1, True), "below": (1, False)}
MARGIN = 0.1  # of the picture: centres closer than this are too close to call

_VALUES_PER_SCENE = 4
_SPLIT_OF_LAYOUT = ("train", "train", "val", "test")


@dataclass(frozen=True)
class Item:
    """An object. Those in photos have no colour and no cell."""

    noun: str
    box: Box
    color: str | None = None
    cell: str | None = None

    def center(self, axis: int) -> float:
        return (self.box[axis] + self.box[axis + 2]) / 2


Scene = tuple[Item, ...]


def lies(item: Item, direction: str, anchor: Item) -> bool | None:
    """Whether `item` is in that direction from `anchor`, or None where people could disagree."""
    axis, backwards = DIRECTIONS[direction]
    gap = anchor.center(axis) - item.center(axis)
    half_extent = max(box[axis + 2] - box[axis] for box in (item.box, anchor.box)) / 2
    return None if abs(gap) <= max(MARGIN, half_extent) else (gap > 0) == backwards


def is_within(item: Item, region: str) -> bool | None:
    """Whether `item` is in a row, column or half, or None where it straddles the middle."""
    if region in LINES:
        return item.cell in LINES[region]
    offset = item.center(0) - 0.5
    return None if abs(offset) <= (item.box[2] - item.box[0]) / 4 else (offset < 0) == (region == "left half")


def outermost(scene: Sequence[Item], noun: str, side: str) -> int | None:
    """The object that is clearly further to that side than all others of its noun."""
    peers = [index for index, item in enumerate(scene) if item.noun == noun]
    return next((one for one in peers if all(lies(scene[one], side, scene[i]) for i in peers if i != one)), None)


def sample_figures(rng: Random, split: str) -> tuple[Figure, ...]:
    """Eight shapes on a grid of nine. Four colours and four shapes appear twice each, so none is the likeliest."""
    while True:
        colors, shapes = rng.sample(list(COLORS), _VALUES_PER_SCENE), rng.sample(SHAPES, _VALUES_PER_SCENE)
        pairs = [(color, shapes[index - shift]) for index, color in enumerate(colors) for shift in (0, 1)]
        layout = sorted(zip(rng.sample(range(len(CELLS)), len(pairs)), pairs, strict=True))
        # A layout belongs to one split whatever the seed, so no build's test scene is in another's training set.
        if _SPLIT_OF_LAYOUT[crc32(repr(layout).encode()) % len(_SPLIT_OF_LAYOUT)] == split:
            break

    def near(step: int) -> float:
        return (step + 0.5) / 3 + rng.uniform(-0.02, 0.02)

    return tuple(Figure(*pair, near(cell % 3), near(cell // 3), rng.uniform(0.1, 0.135)) for cell, pair in layout)


def scene_of(figures: Sequence[Figure]) -> Scene:
    return tuple(Item(one.shape, one.box(), one.color, CELLS[3 * int(3 * one.y) + int(3 * one.x)]) for one in figures)
