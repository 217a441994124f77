"""GeneCIS: four tasks, in which each query ranks its own 10 or 15 candidates."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from camvr.data.formats.annotations import read_records, whole_number
from camvr.data.formats.composed.records import Picture, Query, Split, annotation_files, first_file
from camvr.data.formats.fields import Fields
from camvr.plumbing.errors import InputError

# A condition is a word or two, and only its task says what to do with it.
INSTRUCTIONS = {
    "focus_attribute": "show the same kind of object, with the same {} as this one",
    "change_attribute": "show the same kind of object, but make it {}",
    "focus_object": "show a similar scene that keeps the {}",
    "change_object": "show a similar scene that also has this in it: {}",
}

_KEYS = ("reference", "target", "gallery", "condition")
_VISUAL_GENOME = ("VG_100K", "VG_100K_2", "VG_100K_all", "")
_COCO = ("val2017", "")


def _name(entry: Any, where: str, *, cropped: bool) -> str:
    """A COCO id, or a Visual Genome id and a box: `2316576@72.0,101.0,56.0,69.0`."""
    key = "image_id" if cropped else "val_image_id"
    fields = Fields(entry, [key, "instance_bbox"], where)
    image = whole_number(fields.values.get(key), f"{where}: '{key}'")
    if not cropped:
        return str(image)
    box = fields.items("instance_bbox")
    if len(box) != 4 or any(type(value) not in (int, float) for value in box) or min(box[2:]) <= 0:
        raise fields.error(f"'instance_bbox' must be [x, y, width, height], not {box!r:.60}.")
    return f"{image}@{','.join(str(float(value)) for value in box)}"


def _query(number: int, fields: Fields, task: str) -> Query:
    if not fields.items("gallery"):
        raise fields.error("'gallery' is missing or empty, and is required.")
    entries = [(key, fields.values.get(key)) for key in ("reference", "target")]
    entries += [("gallery", entry) for entry in fields.items("gallery")]
    cropped = task.endswith("attribute")
    reference, *candidates = (_name(entry, f"{fields.where}: '{key}'", cropped=cropped) for key, entry in entries)
    # The target comes first. Repeats stay, as they do in the official evaluation.
    text = INSTRUCTIONS[task].format(fields.text("condition"))
    return Query(str(number), reference, text, (candidates[0],), tuple(candidates))


def _split(path: Path) -> Split:
    task = next((name for name in INSTRUCTIONS if name in path.name.lower()), None)
    if task is None:
        raise InputError(f"{path}: its name must say which task it holds, one of {', '.join(INSTRUCTIONS)}.")
    records = enumerate(read_records(path, _KEYS))
    return Split(task, path, tuple(_query(number, fields, task) for number, fields in records))


def read(annotations: Path) -> list[Split]:
    """A folder stands for all four tasks."""
    return list(map(_split, annotation_files(annotations, "genecis", [f"{name}.json" for name in INSTRUCTIONS])))


def with_pictures(split: Split, images: Path) -> Split:
    def picture(name: str) -> Picture:
        image, _, box = name.partition("@")
        if not box:
            return Picture(first_file([images / folder / f"{int(image):012d}.jpg" for folder in _COCO]))
        path = first_file([images / folder / f"{image}.jpg" for folder in _VISUAL_GENOME])
        return Picture(path, tuple(map(float, box.split(","))))

    return replace(split, pictures={name: picture(name) for name in split.named()})
