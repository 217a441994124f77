"""Where an endpoint is, and the secrets that go with it."""

import os
from urllib.parse import parse_qsl, urlsplit

from camvr.errors import InputError

KEY_VARIABLE = "OPENAI_API_KEY"

_SHORTEST_SECRET = 8  # servers that need no key are given words like "none", which a reply may well contain


class Address:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url.strip())
            is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_sound = False
        if not is_sound or "@" in parts.netloc or not url.strip().isprintable():
            raise InputError(f"--endpoint must be like http://localhost:8000/v1, with any key in {KEY_VARIABLE}.")
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self.base = parts._replace(path=path, query="", fragment="").geturl()  # safe to show: a query may hold a key
        self.query = dict(parse_qsl(parts.query, keep_blank_values=True))
        self.key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds a character that a key cannot have. Set it again.")

    def without_secrets(self, text: str) -> str:
        for secret in (self.key, *(value for name, value in self.query.items() if name != "api-version")):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[hidden]")
        return text
