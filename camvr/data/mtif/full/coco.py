"""Reads a COCO instances file into scene graphs that hold only what can be asked about safely."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from camvr.data.mtif.full.scenes import Item, Scene, outermost
from camvr.errors import InputError
from camvr.files import read_json

MIN_AREA = 0.005  # of the photo
MAX_PER_CATEGORY = 4


class Photo(NamedTuple):
    file_name: str
    width: float
    height: float
    scene: Scene


class _Record:
    """One entry of a list in the file. Ids and numbers may be written as text."""

    def __init__(self, values: Any, where: str) -> None:
        if not isinstance(values, dict):
            raise InputError(f"{where}: must be a JSON object, {{...}}, not {values!r:.40}.")
        self.values, self.where = values, where

    def error(self, key: str, wanted: str) -> InputError:
        found = f"is {self.values[key]!r:.60}" if key in self.values else "is missing"
        return InputError(f"{self.where}: '{key}' {found}, and must be {wanted}.")

    def text(self, key: str) -> str:
        value = self.values.get(key)
        if type(value) not in (str, int, float) or not str(value).strip():
            raise self.error(key, "text or a number")
        return str(value).strip()

    def id(self, key: str) -> str:
        return self.text(key).removesuffix(".0")

    def numbers(self, key: str, count: int, wanted: str) -> list[float]:
        value = self.values.get(key)
        try:
            numbers = [float(str(number)) for number in (value if isinstance(value, list) else [value])]
        except ValueError:
            numbers = []
        if len(numbers) != count or not all(map(math.isfinite, numbers)):
            raise self.error(key, wanted)
        return numbers

    def size(self, key: str) -> float:
        wanted = "a number of pixels above 0"
        (pixels,) = self.numbers(key, 1, wanted)
        if pixels <= 0:
            raise self.error(key, wanted)
        return pixels

    def is_crowd(self) -> bool:
        flag = str(self.values.get("iscrowd") or 0).strip().lower().removesuffix(".0")
        if flag not in ("0", "1", "false", "true"):
            raise self.error("iscrowd", "0 or 1")
        return flag in ("1", "true")


def _records(content: dict[str, Any], key: str, path: Path) -> Iterator[_Record]:
    if not isinstance(content.get(key), list):
        raise InputError(
            f"{path}: has no list '{key}'. Give a COCO instances file, such as instances_val2017.json, "
            "which lists images, annotations and categories."
        )
    return (_Record(values, f"{path}: {key}[{index}]") for index, values in enumerate(content[key]))


def _by_id(records: Iterator[_Record]) -> dict[str, _Record]:
    found: dict[str, _Record] = {}
    for record in records:
        if found.setdefault(record.id("id"), record) is not record:
            raise record.error("id", "different from every other id in the list")
    return found


def _item(annotation: _Record, image: _Record, noun: str) -> Item | None:
    """None for a crowd, or an object too small to be sure of."""
    x, y, width, height = annotation.numbers("bbox", 4, "[x, y, width, height] in pixels")
    sides = (image.size("width"), image.size("height")) * 2
    corners = zip((x, y, x + width, y + height), sides, strict=True)
    x0, y0, x1, y1 = (round(min(max(pixels / side, 0.0), 1.0), 4) for pixels, side in corners)
    is_clear = not annotation.is_crowd() and x1 > x0 and (x1 - x0) * (y1 - y0) >= MIN_AREA
    return Item(noun, (x0, y0, x1, y1)) if is_clear else None


def _scene(objects: dict[str, list[Item | None]]) -> Scene:
    """A category stays whole or not at all: one small dog would make "the dog" and a count of dogs false."""
    scene: list[Item] = []
    for noun, found in sorted(objects.items()):
        items = sorted(filter(None, found), key=lambda item: item.box)
        is_whole = len(items) == len(found) <= MAX_PER_CATEGORY
        if is_whole and any(outermost(items, noun, side) is not None for side in ("left", "right")):
            scene += items
    return tuple(scene)


def read_instances(path: Path) -> list[Photo]:
    """Every photo of the file, by file name."""
    content = read_json(path)
    annotations = list(_records(content, "annotations", path))
    if annotations and "caption" in annotations[0].values and "bbox" not in annotations[0].values:
        raise InputError(f"{path}: holds captions, not boxes. Give an instances file, such as instances_val2017.json.")
    images, categories = (_by_id(_records(content, key, path)) for key in ("images", "categories"))
    nouns = {
        key: " ".join(unicodedata.normalize("NFC", category.text("name")).replace("_", " ").lower().split())
        for key, category in categories.items()
    }
    objects: dict[str, dict[str, list[Item | None]]] = {key: defaultdict(list) for key in images}
    for annotation in annotations:
        image, category = annotation.id("image_id"), annotation.id("category_id")
        if image not in images:
            raise annotation.error("image_id", "the id of one of the images")
        if category not in nouns:
            raise annotation.error("category_id", "the id of one of the categories")
        objects[image][nouns[category]].append(_item(annotation, images[image], nouns[category]))
    photos: dict[str, Photo] = {}
    for key, record in images.items():
        name = record.text("file_name").replace("\\", "/")
        if name in photos:
            raise record.error("file_name", "listed only once")
        photos[name] = Photo(name, record.size("width"), record.size("height"), _scene(objects[key]))
    return [photos[name] for name in sorted(photos)]
