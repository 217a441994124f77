"""Drawn scenes, each with dialogues that narrow it down in ten rounds, in ChatIR's file format."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple
from zlib import crc32

from tqdm import tqdm

from camvr.data.drawing import COLORS, Figure, render
from camvr.data.mtif.scenes import CELLS, SHAPES
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, require_unused, staged, write_json

ROUNDS = 10
MAX_SCENES = 1_000_000
BACKGROUNDS = {"white": "#ffffff", "black": "#101010", "gray": "#909090", "pink": "#ffc0d0", "brown": "#6b4226"}

_NUMBERS = {3: "three", 4: "four", 5: "five"}
_SPLIT_OF_LAYOUT = ("train", "train", "val", "test")


class Placed(NamedTuple):
    cell: int
    color: str
    shape: str


class Layout(NamedTuple):
    """No two of its shapes share a colour, a form or a cell, so every question has one answer."""

    background: str
    shapes: tuple[Placed, ...]


def _layouts(rng: Random, split: str, count: int) -> Iterator[Layout]:
    seen: set[Layout] = set()
    while len(seen) < count:
        size = rng.choice(list(_NUMBERS))
        parts = sorted(rng.sample(range(len(CELLS)), size)), rng.sample(list(COLORS), size), rng.sample(SHAPES, size)
        layout = Layout(rng.choice(list(BACKGROUNDS)), tuple(map(Placed, *parts)))
        # A layout belongs to one split whatever the seed, so no build's test scene is in another's training set.
        if _SPLIT_OF_LAYOUT[crc32(repr(layout).encode()) % len(_SPLIT_OF_LAYOUT)] == split and layout not in seen:
            seen.add(layout)
            yield layout


def _figures(rng: Random, layout: Layout) -> Iterator[Figure]:
    for cell, color, shape in layout.shapes:
        x, y = ((step + 0.5) / 3 + rng.uniform(-0.01, 0.01) for step in (cell % 3, cell // 3))
        yield Figure(color, shape, x, y, rng.uniform(0.13, 0.155))


def _a(words: str) -> str:
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"


def _facts(layout: Layout) -> Iterator[tuple[Sequence[str], str]]:
    """Each question that could be asked, in its wordings, and its answer."""
    yield ("what color is the background", "what is behind the shapes"), f"a plain {layout.background} background"
    yield ("how many shapes are there", "can you count the shapes"), _NUMBERS[len(layout.shapes)]
    for shape in SHAPES:
        color = next((one.color for one in layout.shapes if one.shape == shape), None)
        yield (f"is there a {shape}", f"do you see a {shape}"), f"yes, {_a(color)} one" if color else "no"
    for color in COLORS:
        form = next((one.shape for one in layout.shapes if one.color == color), None)
        yield (f"is anything {color}", f"are there any {color} shapes"), f"yes, a {form}" if form else "no"
    for cell, place in enumerate(CELLS):
        there = next((_a(f"{one.color} {one.shape}") for one in layout.shapes if one.cell == cell), "nothing")
        yield (f"what is in the {place}", f"what do you see in the {place}"), there


def _dialogue(rng: Random, layout: Layout) -> list[str]:
    first = rng.choice(layout.shapes)
    caption = f"{rng.choice(('a drawing with', 'some shapes, including'))} {_a(f'{first.color} {first.shape}')}"
    return [caption, *(f"{rng.choice(asked)}? {answer}" for asked, answer in rng.sample([*_facts(layout)], ROUNDS))]


def build_scenes(
    out: StrPath, *, train: int = 3000, val: int = 500, test: int = 2000, train_dialogues: int = 4, seed: int = 0
) -> dict[str, int]:
    """Fill a new folder with `images/` and a file for each split, and return each file's number of dialogues.

    `train`, `val` and `test` count scenes. A training scene has `train_dialogues` dialogues, and the others one.
    """
    sizes = {"train": train, "val": val, "test": test}
    for name, size in {**sizes, "train_dialogues": train_dialogues}.items():
        if not 1 <= size <= MAX_SCENES:
            raise InputError(f"{name} must be from 1 to {MAX_SCENES:,}, not {size}.")
    require_unused(Path(out), "--out")
    counts = {}
    with staged(Path(out)) as folder:
        (folder / "images").mkdir(parents=True)
        for split, size in sizes.items():
            rng, records = Random(f"{seed}/{split}"), []
            layouts = tqdm(_layouts(rng, split, size), desc=f"Drawing {split} scenes", total=size, delay=2)
            for number, layout in enumerate(layouts):
                name, talk = f"images/{split}-{number:06d}.png", Random(f"{seed}/{split}/{number}")
                picture = render(_figures(rng, layout), BACKGROUNDS[layout.background])
                picture.reduce(2).save(folder / name)
                repeats = train_dialogues if split == "train" else 1
                records += [{"img": name, "dialog": _dialogue(talk, layout)} for _ in range(repeats)]
            write_json(folder / f"{split}.json", records)
            counts[split] = len(records)
    return counts
