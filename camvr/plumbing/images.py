"""Pictures: from whatever file to upright 8-bit RGB, and back to bytes or a data URL."""

import base64
import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile
from pillow_heif import register_heif_opener

from camvr.plumbing.errors import InputError, first_line
from camvr.plumbing.limits import MAX_DECODED_JPEG_PIXELS, MAX_JPEG_PIXELS, MAX_PIXELS

register_heif_opener(thumbnails=False)

_JPEG_START, _JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
# Bits that decode to something else than zeros do, after whichever restart marker is due.
_NOISE = b"".join(b"\xb5" * 32 + bytes([0xFF, 0xD0 + number % 8]) for number in range(9))

ImageSource = str | os.PathLike[str] | bytes | Image.Image


def is_url(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255, which turns a 16-bit photo white.
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        top = 65535 if image.mode.startswith("I;16") or values.max() > 255 else 255
        top = 1 if image.mode == "F" and values.max() <= 1 else top
        image = Image.fromarray((values * (255 / top)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


@contextmanager
def open_image(source: str | os.PathLike[str] | bytes, others: tuple[str, ...] | None = None) -> Iterator[Image.Image]:
    """With only its header read. `others` limits the formats besides JPEG."""
    file: BinaryIO
    with io.BytesIO(source) if isinstance(source, bytes) else Path(source).expanduser().open("rb") as file:
        is_jpeg = file.read(len(_JPEG_START)) == _JPEG_START
        file.seek(0)
        # Image.open would refuse a phone's largest photos, which are never decoded at their full size.
        with JpegImageFile(file) if is_jpeg else Image.open(file, formats=others) as image:
            if image.width * image.height > (MAX_JPEG_PIXELS if is_jpeg else MAX_PIXELS):
                raise Image.DecompressionBombError
            yield image


def reduced(image: Image.Image) -> Image.Image:
    """A JPEG can be decoded at a half or a quarter of its sides, in as much less memory."""
    pixels = image.width * image.height
    if isinstance(image, JpegImageFile) and pixels > MAX_DECODED_JPEG_PIXELS:
        factor = 2 if pixels <= 2**2 * MAX_DECODED_JPEG_PIXELS else 4
        image.draft(None, (image.width // factor, image.height // factor))
    return image


def _decoded(source: str | os.PathLike[str] | bytes) -> Image.Image:
    with open_image(source) as image:
        return _to_rgb(ImageOps.exif_transpose(reduced(image)))


def _decoded_whole(source: str | os.PathLike[str] | bytes) -> Image.Image:
    """Some phones leave out a JPEG's end marker. Such a file is whole if nothing put before that marker shows."""
    try:
        return _decoded(source)
    except OSError:
        with open_image(source) as image:
            is_jpeg = isinstance(image, JpegImageFile)
        if is_jpeg:
            content = source if isinstance(source, bytes) else Path(source).expanduser().read_bytes()
            content = content.removesuffix(_JPEG_END[:1])
            if (picture := _decoded(content + _JPEG_END)) == _decoded(content + _NOISE + _JPEG_END):
                return picture
        raise


def load_image(source: ImageSource) -> Image.Image:
    """Decode a path, bytes or a PIL image, applying EXIF rotation and putting transparency on white."""
    if isinstance(source, Image.Image):
        return _to_rgb(ImageOps.exif_transpose(source))
    if not isinstance(source, str | os.PathLike | bytes):
        raise InputError(f"An image must be a path, bytes or a PIL image, not {type(source).__name__}.")
    name = "The image given as bytes" if isinstance(source, bytes) else f"The image {source}"
    if is_url(source):
        raise InputError(
            f"{name} is a URL, and URLs are not fetched. Download it, or for a data file pass --fetch_urls."
        )
    try:
        return _decoded_whole(source)
    except FileNotFoundError as error:
        raise InputError(f"{name} does not exist. Check the path.") from error
    except Image.DecompressionBombError as error:
        limits = f"{MAX_PIXELS:,} pixels, or as a JPEG {MAX_JPEG_PIXELS:,}"
        raise InputError(f"{name} has more than {limits}. Scale it down.") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name} is not in a known picture format. Replace it.") from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:  # the last two are libheif's
        raise InputError(f"{name} cannot be decoded ({first_line(error)}). Replace it.") from error


def thumbnail(source: ImageSource, side: int) -> Image.Image:
    picture = load_image(source)
    picture.thumbnail((side, side))
    return picture


def encode(picture: Image.Image, form: str = "JPEG", **options: Any) -> bytes:
    """The pixels alone, so that a file's metadata, such as where a photo was taken, stays at home."""
    bare = picture.copy()
    bare.info.clear()
    bare.save(content := io.BytesIO(), form, **{"quality": 85} | options)
    return content.getvalue()


def data_url(picture: Image.Image | bytes, form: str = "JPEG", **options: Any) -> str:
    """A picture is encoded in that form, and bytes are in it already."""
    content = picture if isinstance(picture, bytes) else encode(picture, form, **options)
    return f"data:image/{form.lower()};base64,{base64.b64encode(content).decode()}"


def pixels_digest(image: Image.Image, prefix: bytes = b"") -> str:
    """So that a renamed file is known, and an edited one is not."""
    return hashlib.sha256(prefix + repr(image.size).encode() + image.tobytes()).hexdigest()


def image_size(path: Path) -> tuple[int, int]:
    """The width and height at which a file that has been checked is decoded, before any EXIF rotation."""
    with open_image(path) as image:
        return reduced(image).size


def upright_size(image: Image.Image) -> tuple[int, int]:
    """The full width and height, after EXIF rotation, of a file that has just been opened."""
    is_sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (image.height, image.width) if is_sideways else image.size
