"""Builds scenes of two or three shapes, and composed queries that edit them and whose right answers are known."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import cycle, islice, product
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from tqdm import tqdm

from camvr.data.drawing import COLORS, Figure, render
from camvr.data.formats.composed.custom import FORMAT_VERSION
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, require_unused, staged, write_json_lines

QUERIES_FILE, SCENES_FILE, GALLERY_FOLDER = "queries.jsonl", "scenes.jsonl", "images"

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


class _Planned(NamedTuple):
    reference: int  # its place in the gallery
    edit: Edit


def _decoy(rng: Random, edit: Edit, reference: Scene) -> Scene:
    """The same edit made to another scene."""
    while True:
        other = sample_scene(rng, len(reference))
        if other != reference and (edited := edit.apply(other)):
            return edited


def _plan(rng: Random, count: int) -> tuple[list[Scene], list[_Planned]]:
    """Each query brings its target, a miss that only the text rules out, and one that only the reference does."""
    gallery: list[Scene] = []
    queries = []
    spare = defaultdict[int, list[int]](list)  # by size. Earlier decoys serve as references, to keep the gallery small
    for kind in islice(cycle(SIZES), count):
        size = rng.choice(SIZES[kind])
        if not spare[size]:
            spare[size].append(len(gallery))
            gallery.append(sample_scene(rng, size))
        reference = spare[size].pop(rng.randrange(len(spare[size])))
        scene = gallery[reference]
        edit, other = rng.sample(possible_edits(scene, kind), 2)
        gallery += filter(None, (edit.apply(scene), other.apply(scene), _decoy(rng, edit, scene)))
        spare[len(gallery[-1])].append(len(gallery) - 1)
        queries.append(_Planned(reference, edit))
    return gallery, queries


def build_edits(out: StrPath, queries: int = 200, seed: int = 0) -> dict[str, Any]:
    """Fill a new folder, and return its counts."""
    if queries < 1:
        raise InputError(f"queries must be at least 1, not {queries}.")
    require_unused(Path(out), "--out")
    rng = Random(f"edits {seed}")
    gallery, planned = _plan(rng, queries)
    # Shuffled names and a new layout for every picture: neither order nor position gives a target away.
    names = [f"{number:05d}.png" for number in rng.sample(range(len(gallery)), len(gallery))]
    pictures = sorted(zip(names, gallery, strict=True))
    showing = defaultdict[Scene | None, list[str]](list)
    for name, scene in pictures:
        showing[scene].append(name)
    rows = [
        {
            "format_version": FORMAT_VERSION,
            "id": f"edit-{number}",
            "reference": names[reference],
            "text": edit.words(rng),
            "targets": showing[edit.apply(gallery[reference])],
            "kind": edit.kind,
        }
        for number, (reference, edit) in enumerate(planned, start=1)
    ]
    with staged(Path(out)) as folder:
        (folder / GALLERY_FOLDER).mkdir(parents=True)
        for name, scene in tqdm(pictures, desc="Drawing scenes", delay=2):
            render(lay_out(rng, scene)).save(folder / GALLERY_FOLDER / name)
        write_json_lines(folder / QUERIES_FILE, rows)
        contents = ({"image": name, "shapes": list(map(str, scene))} for name, scene in pictures)
        write_json_lines(folder / SCENES_FILE, contents)
    return {"queries": len(rows), "images": len(gallery), "kinds": dict(Counter(one.edit.kind for one in planned))}
