"""Reads a COCO instances file."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from PIL import ExifTags, Image

from camvr.data.formats.annotations import Record
from camvr.plumbing.errors import InputError, first_line
from camvr.plumbing.files import read_json
from camvr.plumbing.images import open_image


class Instance(NamedTuple):
    noun: str
    box: tuple[float, float, float, float]  # x0, y0, x1 and y1, as shares of the photo
    is_crowd: bool

    @property
    def area(self) -> float:
        x0, y0, x1, y1 = self.box
        return max(x1 - x0, 0.0) * max(y1 - y0, 0.0)


class BoxedPhoto(NamedTuple):
    file_name: str
    width: float
    height: float
    instances: list[Instance]


def _records(content: dict[str, Any], key: str, path: Path) -> Iterator[Record]:
    if not isinstance(content.get(key), list):
        raise InputError(
            f"{path}: has no list '{key}'. Give a COCO instances file, such as instances_val2017.json, "
            "which lists images, annotations and categories."
        )
    return (Record(values, f"{path}: {key}[{index}]") for index, values in enumerate(content[key]))


def _by_id(records: Iterator[Record]) -> dict[str, Record]:
    found: dict[str, Record] = {}
    for record in records:
        if found.setdefault(record.id("id"), record) is not record:
            raise record.error("id", "different from every other id in the list")
    return found


def _size(image: Record, key: str) -> float:
    wanted = "a number of pixels above 0"
    (pixels,) = image.numbers(key, 1, wanted)
    if pixels <= 0:
        raise image.error(key, wanted)
    return pixels


def _instance(annotation: Record, photo: BoxedPhoto, noun: str) -> Instance:
    x, y, width, height = annotation.numbers("bbox", 4, "[x, y, width, height] in pixels")
    corners = zip((x, y, x + width, y + height), (photo.width, photo.height) * 2, strict=True)
    x0, y0, x1, y1 = (round(min(max(pixels / side, 0.0), 1.0), 4) for pixels, side in corners)
    return Instance(noun, (x0, y0, x1, y1), annotation.flag("iscrowd"))


def _photos(images: dict[str, Record]) -> dict[str, BoxedPhoto]:
    photos, names = {}, set()
    for key, record in images.items():
        if (name := record.text("file_name").replace("\\", "/")) in names:
            raise record.error("file_name", "listed only once")
        names.add(name)
        photos[key] = BoxedPhoto(name, _size(record, "width"), _size(record, "height"), [])
    return photos


def read_boxes(path: Path) -> list[BoxedPhoto]:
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
    photos = _photos(images)
    for annotation in annotations:
        image, category = annotation.id("image_id"), annotation.id("category_id")
        if image not in images:
            raise annotation.error("image_id", "the id of one of the images")
        if category not in nouns:
            raise annotation.error("category_id", "the id of one of the categories")
        photos[image].instances.append(_instance(annotation, photos[image], nouns[category]))
    return sorted(photos.values(), key=lambda photo: photo.file_name)


def find_photo(folder: Path, name: str) -> Path | None:
    # macOS stores accents apart from their letters.
    spellings = (folder / unicodedata.normalize(form, name) for form in ("NFC", "NFD"))
    return next(filter(Path.is_file, spellings), None)


def is_as_boxed(path: Path, width: float, height: float) -> bool:
    """A resized photo still fits its boxes. With EXIF rotation, nothing says which way up it was annotated."""
    try:
        with open_image(path) as image:
            is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) in (0, 1)
            return is_upright and abs(image.width * height / (image.height * width) - 1) < 0.02
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"The image {path} cannot be opened ({first_line(error)}). Replace it.") from error
