"""How the benchmarks crop and pad a picture before a model sees it."""

from PIL import Image, ImageOps

from camvr.data.composed.records import Box
from camvr.errors import InputError

_CONTEXT = 0.7


def genecis_crop(picture: Image.Image, box: Box) -> Image.Image:
    """The box grows only left and up, unless an edge stops it. That is lopsided, and what published scores used."""
    x, y, width, height = box
    left, top = max(0, x - _CONTEXT * width), max(0, y - _CONTEXT * height)
    right, bottom = (
        min(picture.width, left + (1 + _CONTEXT) * width),
        min(picture.height, top + (1 + _CONTEXT) * height),
    )
    if round(right) <= round(left) or round(bottom) <= round(top):
        raise InputError(
            f"the box {list(box)} lies outside its {picture.width} x {picture.height} pixels. "
            "Use Visual Genome's pictures at their published size."
        )
    part = picture.crop((left, top, right, bottom))
    side = max(part.size)
    square = Image.new("RGB", (side, side))
    square.paste(part, ((side - part.width) // 2, (side - part.height) // 2))
    return square


def target_pad(picture: Image.Image, ratio: float) -> Image.Image:
    """Black bars that bring a long picture down to this aspect ratio, so that a centre crop loses less of it."""
    across, down = (max(0, int((max(picture.size) / ratio - side) / 2)) for side in picture.size)
    return ImageOps.expand(picture, (across, down), fill="black")
