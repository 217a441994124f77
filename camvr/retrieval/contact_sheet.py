"""Draws a search's results on one picture."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, staged
from camvr.plumbing.images import thumbnail
from camvr.plumbing.parallel import map_in_threads
from camvr.retrieval.index import Hit

MAX_PICTURES = 500

_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".webp": "WEBP"}
_SIDE, _GAP, _LABEL, _COLUMNS = 240, 10, 22, 5  # pixels, but for the columns
_NAME_CHARACTERS = 22

logger = logging.getLogger(__name__)


def check_sheet(path: StrPath, pictures: int) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: a contact sheet's name must end in {', '.join(_FORMATS)}.")
    if pictures > MAX_PICTURES:
        raise InputError(f"A contact sheet holds at most {MAX_PICTURES} pictures, not {pictures:,}. Lower --top.")


def _tile(hit: Hit) -> Image.Image:
    try:
        return thumbnail(hit.path, _SIDE)
    except InputError as error:
        logger.warning("%s Its place on the sheet is gray. Run `camvr index` again.", error)
        return Image.new("RGB", (_SIDE, _SIDE), "lightgray")


def write_contact_sheet(hits: Sequence[Hit], path: StrPath) -> None:
    """In order, each with its rank, its score and the end of its name."""
    check_sheet(path, len(hits))
    columns, width, height = max(1, min(len(hits), _COLUMNS)), _SIDE + _GAP, _SIDE + _LABEL + _GAP
    sheet = Image.new("RGB", (columns * width + _GAP, math.ceil(len(hits) / columns) * height + _GAP), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for place, (hit, tile) in enumerate(zip(hits, map_in_threads(_tile, hits, "Drawing", "image"), strict=True)):
        left, top = _GAP + place % columns * width, _GAP + place // columns * height
        sheet.paste(tile, (left + (_SIDE - tile.width) // 2, top + (_SIDE - tile.height) // 2))
        name = "".join(sign if sign.isprintable() else "?" for sign in Path(hit.path).name[-_NAME_CHARACTERS:])
        draw.text((left, top + _SIDE + 4), f"{place + 1}.  {hit.score:.3f}  {name}", fill="black", font=font)
    with staged(Path(path).expanduser()) as scratch:
        sheet.save(scratch, _FORMATS[Path(path).suffix.lower()], quality=90)
