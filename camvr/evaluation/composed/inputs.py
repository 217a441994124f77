"""A benchmark's queries with their pictures, checked before any model is loaded."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PIL import Image

from camvr.backbones.encoders.base import check_text
from camvr.data import load_image
from camvr.data.composed import READERS, Picture, Split, custom
from camvr.data.composed.framing import genecis_crop, target_pad
from camvr.errors import InputError, located
from camvr.evaluation.composed.settings import ComposedSettings
from camvr.retrieval.index import ImageEntry, require_pictures
from camvr.retrieval.index.walking import walk


def _with_folder(split: Split, images: Path) -> Split:
    """The gallery is what `camvr index` would find."""
    listing = walk(images)
    if unusable := sorted((listing.closed | listing.unsupported).items()):
        raise InputError(f"{images / unusable[0][0]}: {unusable[0][1]} The gallery has {len(unusable):,} like it.")
    return custom.with_pictures(split, images, listing.pictures)


def read_splits(settings: ComposedSettings) -> list[Split]:
    reader, images = READERS[settings.task], Path(settings.images)
    if not images.is_dir():
        raise InputError(f"{images}: is not a folder. Give --images the folder that the pictures were unpacked in.")
    splits = []
    for split in reader.read(Path(settings.annotations)):
        if settings.limit and settings.limit < len(split.queries):
            note = f"Only the first {settings.limit:,} of the {len(split.queries):,} queries of {split.name} were run."
            split = replace(split, queries=split.queries[: settings.limit], notes=(*split.notes, note))
        for query in split.queries:
            with located(f"{split.source}: query '{query.id}'"):
                check_text(query.text)
        splits.append(_with_folder(split, images) if reader is custom else reader.with_pictures(split, images))
    if len({split.has_targets for split in splits}) > 1:
        raise InputError(f"{settings.annotations}: some of its files have no targets. Give --annotations one file.")
    require_pictures(picture.path for split in splits for picture in split.pictures.values())
    return splits


def _frame(picture: Picture, pad_ratio: float | None, pixels: Image.Image) -> Image.Image:
    with located(picture.path):
        pixels = genecis_crop(pixels, picture.box) if picture.box else pixels
    return target_pad(pixels, pad_ratio) if pad_ratio else pixels


def shown(picture: Picture) -> Image.Image:
    """As the reasoner and the report see it. Padding is for the encoder's square alone."""
    return _frame(picture, None, load_image(picture.path))


def entry(picture: Picture, pad_ratio: float | None) -> ImageEntry:
    if picture.box:  # already square
        return ImageEntry(f"genecis crop {picture.box}", picture.path, partial(_frame, picture, None))
    if pad_ratio:
        return ImageEntry(f"target pad {float(pad_ratio)}", picture.path, partial(_frame, picture, pad_ratio))
    return ImageEntry(picture.path.name, picture.path)
