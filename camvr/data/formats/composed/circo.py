"""CIRCO: several right answers a query, among all of COCO's unlabeled pictures."""

from dataclasses import replace
from pathlib import Path

from camvr.data.formats.annotations import read_records, whole_number
from camvr.data.formats.composed.records import Picture, Query, Split, inner_folder
from camvr.data.formats.fields import Fields
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import read_json

GALLERY_SIZE = 123_403

_KEYS = ("id", "reference_img_id", "relative_caption", "target_img_id", "gt_img_ids", "semantic_aspects")
_LISTING = "annotations/image_info_unlabeled2017.json"


def _query(fields: Fields) -> Query:
    def number(key: str, value: object = None) -> str:
        return str(whole_number(fields.values.get(key) if value is None else value, f"{fields.where}: '{key}'"))

    targets = [number("gt_img_ids", value) for value in fields.items("gt_img_ids")]
    if (targets or "target_img_id" in fields.values) and targets[:1] != [number("target_img_id")]:
        raise fields.error("'gt_img_ids' must start with 'target_img_id', as in the published file.")
    text, aspects = fields.text("relative_caption"), fields.texts("semantic_aspects")
    return Query(number("id"), number("reference_img_id"), text, tuple(targets), kinds=aspects)


def read(annotations: Path) -> list[Split]:
    return [Split("circo", annotations, tuple(map(_query, read_records(annotations, _KEYS))))]


def _listed(listing: Path) -> list[str]:
    entries = read_json(listing).get("images")
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError(f"{listing}: has no list of 'images'. Download it again from COCO.")
    return [str(whole_number(entry.get("id"), f"{listing}: an image's 'id'")) for entry in entries]


def with_pictures(split: Split, images: Path) -> Split:
    folder = inner_folder(images, ["COCO2017_unlabeled/unlabeled2017", "unlabeled2017"])
    listing, notes = folder.absolute().parent / _LISTING, []
    if listing.is_file():
        gallery = _listed(listing)
        split.require_listed(gallery, listing)
    else:
        gallery = [str(int(path.stem)) for path in sorted(folder.glob("*.jpg")) if path.stem.isdecimal()]
        notes.append(f"There is no {_LISTING} beside the pictures, so the gallery is what their folder holds.")
    gallery = list(dict.fromkeys(gallery))
    if len(gallery) != GALLERY_SIZE:
        notes.append(f"The gallery has {len(gallery):,} pictures. Published scores are among {GALLERY_SIZE:,}.")
    pictures = {name: Picture(folder / f"{int(name):012d}.jpg") for name in (*gallery, *split.named())}
    return replace(split, gallery=tuple(gallery), pictures=pictures, notes=(*split.notes, *notes))
