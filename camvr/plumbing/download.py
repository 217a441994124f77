"""Fetches one file, within limits of size and time."""

import time
from urllib import request
from urllib.parse import quote

from camvr import __version__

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
