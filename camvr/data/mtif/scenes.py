"""Scene graphs, of drawn pictures and of annotated photos, and the geometry that questions use."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple
from zlib import crc32

from camvr.data.drawing import COLORS, REACH, Box, Figure
from camvr.data.formats.coco import Instance, find_photo, is_as_boxed, read_boxes
from camvr.plumbing.errors import InputError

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

MIN_AREA = 0.005  # of the photo
MAX_PER_CATEGORY = 4
# Why a photo cannot be used.
TOO_FEW_OBJECTS = "fewer than two clear categories"
MISALIGNED = "rotated or cropped since it was annotated"
_MISSING_NAMED = 10  # photos, in an error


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
Picture = tuple[Scene, Path]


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


class Photo(NamedTuple):
    file_name: str
    width: float
    height: float
    scene: Scene


def _photo_item(instance: Instance) -> Item | None:
    """None for a crowd, or an object too small to be sure of."""
    return Item(instance.noun, instance.box) if not instance.is_crowd and instance.area >= MIN_AREA else None


def _photo_scene(instances: list[Instance]) -> Scene:
    """A category stays whole or not at all: one small dog would make "the dog" and a count of dogs false."""
    objects = defaultdict(list)
    for instance in instances:
        objects[instance.noun].append(_photo_item(instance))
    scene: list[Item] = []
    for noun, found in sorted(objects.items()):
        items = sorted(filter(None, found), key=lambda item: item.box)
        is_whole = len(items) == len(found) <= MAX_PER_CATEGORY
        if is_whole and any(outermost(items, noun, side) is not None for side in ("left", "right")):
            scene += items
    return tuple(scene)


def read_instances(path: Path) -> list[Photo]:
    """Every photo of a COCO instances file, by file name, with a scene of only what can be asked about safely.

    Questions never ask about all of a photo, what is absent, or real colours, so other categories cannot falsify them.
    """
    return [
        Photo(photo.file_name, photo.width, photo.height, _photo_scene(photo.instances)) for photo in read_boxes(path)
    ]


def choose_photos(
    annotations: Path, folder: Path, wanted: Mapping[str, int], seed: int
) -> tuple[dict[str, list[Picture]], dict[str, list[str]]]:
    """The pictures of each split, fewer than wanted if need be; and the names of unusable photos, by reason."""
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder. Give --images the folder that holds the photos.")
    photos = read_instances(annotations)
    Random(f"{seed}/photos").shuffle(photos)
    chosen: list[Picture] = []
    missing: list[str] = []
    unusable: dict[str, list[str]] = {TOO_FEW_OBJECTS: [], MISALIGNED: []}
    total = sum(wanted.values())
    for photo in photos:
        if len({item.noun for item in photo.scene}) < 2:
            unusable[TOO_FEW_OBJECTS].append(photo.file_name)
        elif len(chosen) + len(missing) == total:
            continue
        elif (path := find_photo(folder, photo.file_name)) is None:
            missing.append(photo.file_name)
        elif is_as_boxed(path, photo.width, photo.height):
            chosen.append((photo.scene, path))
        else:
            unusable[MISALIGNED].append(photo.file_name)
    if missing:
        names = ", ".join(sorted(missing)[:_MISSING_NAMED]) + (", ..." if len(missing) > _MISSING_NAMED else "")
        raise InputError(
            f"{folder}: lacks {len(missing)} of the photos in {annotations}: {names}. Add them, or check --images."
        )
    unusable = {reason: sorted(names) for reason, names in unusable.items() if names}
    if len(chosen) < len(wanted):
        reasons = "".join(f"; {len(names)}: {reason}" for reason, names in unusable.items())
        raise InputError(
            f"{annotations}: {len(chosen)} of its {len(photos)} photos can be used{reasons}. Each of the three splits "
            "needs one. Add photos, and check that each bbox is [x, y, width, height] in pixels."
        )
    spare = len(chosen) - len(wanted)
    test, val = (1 + (wanted[split] - 1) * spare // max(1, total - len(wanted)) for split in ("test", "val"))
    return {"train": chosen[test + val :], "val": chosen[test : test + val], "test": chosen[:test]}, unusable
