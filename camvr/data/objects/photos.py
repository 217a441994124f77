"""Finds the photos of an instances file, and in each the objects that can be asked about."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from camvr.data.formats.coco import BoxedPhoto, Instance, find_photo, is_as_boxed, read_boxes
from camvr.plumbing.errors import InputError

# A viewer may take one of these for another, so a photo with a truck is not surely one without a car.
_LOOK_ALIKES = (
    ("car", "truck", "bus"),
    ("bicycle", "motorcycle"),
    ("backpack", "handbag", "suitcase"),
    ("bottle", "cup", "wine glass", "bowl", "vase"),
    ("fork", "knife", "spoon"),
    ("bench", "chair", "couch", "bed"),
    ("skis", "snowboard"),
    ("tv", "laptop", "keyboard"),
    ("cell phone", "remote"),
    ("oven", "microwave", "toaster"),
    ("sandwich", "hot dog"),
    ("cake", "donut"),
)
_FAMILIES = {noun: nouns[0] for nouns in _LOOK_ALIKES for noun in nouns}

logger = logging.getLogger(__name__)


class Photo(NamedTuple):
    path: Path
    objects: Sequence[Instance]  # each alone of its class, and of the size wanted
    families: frozenset[str]  # of all its boxes
    instances: Sequence[Instance]  # all of them

    def may_show(self, noun: str) -> bool:
        return _FAMILIES.get(noun, noun) in self.families


def _photo(boxed: BoxedPhoto, path: Path, areas: tuple[float, float], counts: Counter[str]) -> Photo:
    of_class = Counter(instance.noun for instance in boxed.instances)
    alone = [instance for instance in boxed.instances if of_class[instance.noun] == 1 and not instance.is_crowd]
    objects = sorted(instance for instance in alone if instance.area and areas[0] <= instance.area <= areas[1])
    counts.update(
        objects=len(objects),
        boxes_not_alone=len(boxed.instances) - len(alone),
        boxes_of_other_sizes=len(alone) - len(objects),
    )
    return Photo(path, objects, frozenset(_FAMILIES.get(noun, noun) for noun in of_class), boxed.instances)


def read_photos(
    annotations: Path, folder: Path, areas: tuple[float, float], skip_missing: bool, counts: Counter[str]
) -> tuple[list[Photo], list[str]]:
    """The photos, and the names of those that are missing or do not fit their boxes."""
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder. Give --images the folder that holds the photos.")
    listed = read_boxes(annotations)
    paths = {boxed.file_name: path for boxed in listed if (path := find_photo(folder, boxed.file_name))}
    missing = [boxed.file_name for boxed in listed if boxed.file_name not in paths]
    if missing and not (skip_missing and paths):
        raise InputError(
            f"{folder}: lacks {len(missing)} of the {len(listed)} photos in {annotations}. The first is {missing[0]}. "
            "Point --images at the photos" + (", or pass --skip_missing to leave them out." if paths else ".")
        )
    photos, misfits = [], []
    for boxed in (boxed for boxed in listed if boxed.file_name in paths):
        if is_as_boxed(paths[boxed.file_name], boxed.width, boxed.height):
            photos.append(_photo(boxed, paths[boxed.file_name], areas, counts))
        else:
            misfits.append(boxed.file_name)
    for names, reason in ((missing, "missing"), (misfits, "rotated or cropped since they were boxed")):
        if names:
            logger.warning(
                "Skipping %d of %d photos, which are %s: %s", len(names), len(listed), reason, " ".join(names)
            )
    return photos, [*missing, *misfits]
