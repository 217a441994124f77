"""Where an endpoint is, and the secrets that go with it."""

import os
from urllib.parse import parse_qsl, urlsplit

from camvr.errors import InputError

KEY_VARIABLE = "CAMVR_ENDPOINT_KEY"
OPENAI_KEY_VARIABLE = "OPENAI_API_KEY"

_OPENAI = ("https", "api.openai.com", 443)
_PORTS = {"http": 80, "https": 443}
_SHORTEST_SECRET = 8  # servers that need no key are given words like "none", which a reply may well contain


def _origin(url: str) -> tuple[str, str, int] | None:
    """The scheme, host and port, or None if it is no plain web address."""
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return None
    if parts.scheme not in _PORTS or not parts.hostname or port == 0 or "@" in parts.netloc or not url.isprintable():
        return None
    return parts.scheme, parts.hostname, port or _PORTS[parts.scheme]


class Address:
    def __init__(self, url: str, flag: str = "--endpoint", key_variable: str = KEY_VARIABLE) -> None:
        if (origin := _origin(url.strip())) is None:
            raise InputError(f"{flag} must be like http://localhost:8000/v1, with any key in {key_variable}.")
        parts = urlsplit(url.strip())
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        self.base = parts._replace(path=path, query="", fragment="").geturl()  # safe to show: a query may hold a key
        self.query = dict(parse_qsl(parts.query, keep_blank_values=True))
        named = os.environ.get("OPENAI_BASE_URL", "").strip() if os.environ.get(OPENAI_KEY_VARIABLE) else ""
        self.gets_openai_account = key_variable == KEY_VARIABLE and origin in (_OPENAI, _origin(named))
        self.key_variable = OPENAI_KEY_VARIABLE if self.gets_openai_account else key_variable
        self.key = os.environ.get(self.key_variable, "").strip()
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{self.key_variable} holds a character that a key cannot have. Set it again.")

    @property
    def key_advice(self) -> str:
        """For a server that denies access."""
        advice = f"Set {self.key_variable} to a valid key for this server."
        if self.gets_openai_account:
            return advice
        return f"{advice} {OPENAI_KEY_VARIABLE} goes only to OpenAI's own address, or to the one in OPENAI_BASE_URL."

    def without_secrets(self, text: str) -> str:
        for secret in (self.key, *(value for name, value in self.query.items() if name != "api-version")):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[hidden]")
        return text
