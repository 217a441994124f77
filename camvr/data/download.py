"""Fetches one picture, for a user who asked for it."""

import time
from http.client import HTTPException
from pathlib import Path
from urllib import request
from urllib.parse import quote

from camvr import __version__
from camvr.data.images import load_image
from camvr.data.limits import MAX_DOWNLOAD_BYTES
from camvr.errors import InputError, first_line
from camvr.files import staged

_SILENCE_SECONDS = 30
_TOTAL_SECONDS = 300


class _NoRedirects(request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def fetch(url: str, most_bytes: int, *, follows_redirects: bool = True) -> bytes:
    opener = request.build_opener() if follows_redirects else request.build_opener(_NoRedirects)
    message = request.Request(quote(url, safe="%/:?=&#+@!$,;~*'()[]"), headers={"User-Agent": f"camvr/{__version__}"})
    content, deadline = bytearray(), time.monotonic() + _TOTAL_SECONDS
    with opener.open(message, timeout=_SILENCE_SECONDS) as response:
        while chunk := response.read1(2**20):
            content += chunk
            if len(content) > most_bytes:
                raise ValueError(f"it is larger than {most_bytes:,} bytes, the limit")
            if time.monotonic() > deadline:
                raise TimeoutError(f"it takes over {_TOTAL_SECONDS} seconds")
    return bytes(content)


def download_image(url: str, path: Path) -> None:
    """Only a whole picture is kept, so the file's presence means that it need not be fetched again."""
    if path.is_file():
        return
    try:
        load_image(content := fetch(url, MAX_DOWNLOAD_BYTES))
    except InputError as error:
        raise InputError(str(error).replace("given as bytes", url)) from error
    except (OSError, ValueError, HTTPException) as error:
        raise InputError(f"The image {url} cannot be fetched ({first_line(error)}). Check the URL.") from error
    with staged(path) as scratch:
        scratch.write_bytes(content)
