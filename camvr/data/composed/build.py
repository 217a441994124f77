"""Writes a folder of rendered scenes, and of queries whose right answers are known."""

from collections import Counter, defaultdict
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from tqdm import tqdm

from camvr.data.composed.custom import FORMAT_VERSION
from camvr.data.composed.edits import SIZES, Edit, Scene, lay_out, possible_edits, sample_scene
from camvr.data.mtif.drawing import render
from camvr.errors import InputError
from camvr.files import StrPath, require_unused, staged, write_json_lines

QUERIES_FILE, SCENES_FILE, GALLERY_FOLDER = "queries.jsonl", "scenes.jsonl", "images"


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
