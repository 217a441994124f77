"""FashionIQ: three categories of clothes, each with its own gallery, and two captions a query."""

from dataclasses import replace
from pathlib import Path

from camvr.data.formats.annotations import read_records
from camvr.data.formats.composed.records import (
    Picture,
    Query,
    Split,
    annotation_files,
    first_file,
    inner_folder,
    split_file,
)
from camvr.data.formats.fields import Fields, tidy_text
from camvr.data.formats.json_records import parse_json
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import read_text

CATEGORIES = ("dress", "shirt", "toptee")
KEYS = ("candidate", "target", "captions")


def _query(number: int, fields: Fields) -> Query:
    given = fields.items("captions")
    trimmed = (tidy_text(caption, f"{fields.where}: a caption").strip(".?, ") for caption in given)
    if not (text := " and ".join(filter(None, trimmed))):
        raise fields.error("'captions' is missing or empty, and is required.")
    return Query(str(number), fields.text("candidate"), text, fields.texts("target"), captions=tuple(map(str, given)))


def read(annotations: Path) -> list[Split]:
    """A folder stands for the validation files of all three categories."""
    return [
        Split(
            path.stem.removeprefix("cap.").partition(".")[0],
            path,
            tuple(_query(number, fields) for number, fields in enumerate(read_records(path, KEYS))),
        )
        for path in annotation_files(annotations, "captions", [f"cap.{name}.val.json" for name in CATEGORIES])
    ]


def with_pictures(split: Split, images: Path) -> Split:
    listing, root = split_file(split.source), inner_folder(images, ["images"])
    names = parse_json(read_text(listing), str(listing))
    if not isinstance(names, list):
        raise InputError(f"{listing}: must be a list of product ids, as it was published.")
    gallery = tuple(dict.fromkeys(tidy_text(name, f"{listing}: a product id") for name in names))
    split.require_listed(gallery, listing)
    folders = (root, root / split.name)
    pictures = {
        name: Picture(first_file([folder / f"{name}{suffix}" for folder in folders for suffix in (".png", ".jpg")]))
        for name in gallery
    }
    return replace(split, gallery=gallery, pictures=pictures)
