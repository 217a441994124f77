"""The one image loader: whatever the file, an upright 8-bit RGB picture."""

import hashlib
import io
import os
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from camvr.data.limits import MAX_PIXELS
from camvr.errors import InputError, first_line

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


def load_image(source: ImageSource) -> Image.Image:
    """Decode a path, bytes or a PIL image in full, applying EXIF rotation and putting transparency on white."""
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
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else Path(source).expanduser()) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            return _to_rgb(ImageOps.exif_transpose(image))
    except FileNotFoundError as error:
        raise InputError(f"{name} does not exist. Check the path.") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} has more than {MAX_PIXELS:,} pixels. Scale it down.") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name} is not in a known picture format. Replace it.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{name} cannot be decoded ({first_line(error)}). Replace it.") from error


def pixels_digest(image: Image.Image, prefix: bytes = b"") -> str:
    """So that a renamed file is known, and an edited one is not."""
    return hashlib.sha256(prefix + repr(image.size).encode() + image.tobytes()).hexdigest()


def image_size(path: Path) -> tuple[int, int]:
    """The width and height of a file that has been checked, from its header and before any EXIF rotation."""
    with Image.open(Path(path).expanduser()) as image:
        return image.size


def upright_size(image: Image.Image) -> tuple[int, int]:
    """The width and height that `load_image` gives a file that has just been opened."""
    is_sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (image.height, image.width) if is_sideways else image.size
