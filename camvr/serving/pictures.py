"""A request's pictures. Their addresses never reach `load_image`, which would take them for paths."""

import base64
import binascii
import hashlib
import math
import re
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit

from PIL import Image

from camvr.plumbing.download import fetch
from camvr.plumbing.errors import InputError, first_line
from camvr.plumbing.images import data_url, load_image, open_image, reduced, upright_size
from camvr.plumbing.limits import MAX_DECODED_JPEG_PIXELS
from camvr.serving.refusals import Refusal
from camvr.serving.settings import ServeSettings

# Not all that Pillow reads: for some formats it starts another program.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "HEIF")
_DATA_URL = re.compile(r"data:[^,]{0,100};base64,", re.IGNORECASE)


class Picture:
    """Checked by its header, and decoded only if no kept state already has it."""

    def __init__(self, content: bytes, param: str, max_pixels: int) -> None:
        self.content, self.param, self.digest = content, param, hashlib.sha256(content).hexdigest()
        try:
            with open_image(content, _FORMATS) as image:
                self.form = str(image.format)
                if math.prod(reduced(image).size) > max_pixels:
                    raise Image.DecompressionBombError
        except Image.DecompressionBombError as error:
            raise Refusal(f"{param}: has over {max_pixels:,} pixels, the limit. Scale it down.", param=param) from error
        except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
            raise Refusal(f"{param}: is not a picture in {', '.join(_FORMATS)}.", param=param) from error

    def part(self, options: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """For an engine, which so never fetches an address that a client gave."""
        if self.form == "HEIF" or math.prod(self.upright_size()) > MAX_DECODED_JPEG_PIXELS:  # which engines refuse
            url = data_url(self.decoded(), quality=95)
        else:
            url = data_url(self.content, self.form)
        return {"type": "image_url", "image_url": {**(options or {}), "url": url}}

    def upright_size(self) -> tuple[int, int]:
        with open_image(self.content) as image:
            return upright_size(image)

    def decoded(self) -> Image.Image:
        try:
            return load_image(self.content)
        except InputError as error:
            raise Refusal(f"{self.param}: {error}", param=self.param) from error


def _is_allowed(url: str, hosts: tuple[str, ...]) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    # Python's parser passes over some characters that its client would send.
    is_plain = url.isprintable() and url.startswith((f"http://{parts.netloc}", f"https://{parts.netloc}"))
    return is_plain and parts.netloc.lower() in map(str.lower, hosts)


def open_picture(url: str, param: str, settings: ServeSettings) -> Picture:
    if start := _DATA_URL.match(url):
        try:
            content = base64.b64decode("".join(url[start.end() :].split()), validate=True)
        except (binascii.Error, ValueError) as error:
            raise Refusal(f"{param}: is not valid base64.", param=param) from error
    elif _is_allowed(url, settings.image_hosts):
        try:
            content = fetch(url, settings.max_body_mb * 2**20, follows_redirects=False)
        except (OSError, ValueError, HTTPException) as error:
            raise Refusal(f"{param}: cannot be fetched ({first_line(error)}).", param=param) from error
    else:
        mend = "Send the picture itself, as data:image/jpeg;base64,..."
        raise Refusal(f"{param}: this server reads no files, and fetches no such address. {mend}", param=param)
    return Picture(content, param, settings.max_pixels)
