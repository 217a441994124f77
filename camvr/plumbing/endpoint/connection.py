"""One request to a server: its address, the credentials that it may have, and what comes back."""

import json
import os
import re
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from camvr.plumbing.errors import InputError, first_line

KEY_VARIABLE = "CAMVR_ENDPOINT_KEY"
OPENAI_KEY_VARIABLE = "OPENAI_API_KEY"
PASSING_FAULTS = ("timeout", "unreachable", "rate_limit", "server_error")
FILTERED = "The server's content filter stopped it."
ABOUT_FILTER = re.compile(r"content.?(filter|policy|management)", re.IGNORECASE)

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
    """Where an endpoint is, and the secrets that go with it."""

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


@dataclass(frozen=True)
class Completion:
    """The model's own failures are `null`, `filtered`, `refused` and `cut_off`.

    The others are a passing fault that lasted through the retries, and `rejected`: the server would not take it.
    """

    text: str = ""
    failure: str | None = None
    detail: str | None = None
    step_downs: frozenset[str] = frozenset()  # what the server would not take


def read_completion(body: str, clean: Callable[[str], str]) -> Completion | None:
    """None if the body is not a chat completion. Every text of the server's goes through `clean`."""
    try:
        choice = json.loads(body)["choices"][0]
        message, ending = choice.get("message") or {}, str(choice.get("finish_reason")).lower()
        content, refusal = message.get("content") or "", clean(str(message.get("refusal") or ""))
        if isinstance(content, list):
            refusal = refusal or clean("".join(piece.get("refusal") or "" for piece in content))
            content = "".join(piece.get("text") or "" for piece in content)
        text = clean(content + "")
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    # Servers that imitate OpenAI's have endings of their own.
    if refusal or ending == "refusal":
        return Completion(text or refusal, "refused", f"The model declined: {refusal or text!r:.200}")
    if ABOUT_FILTER.match(ending) or ending == "safety":
        return Completion(text, "filtered", FILTERED)
    if ending in ("length", "model_length", "max_tokens"):
        return Completion(text, "cut_off", "The token limit ended the reply.")
    if ending in ("error", "abort"):
        return Completion(text, "server_error", f"The server ended the reply with '{ending}'.")
    if not message:
        return None
    return Completion(text) if text.strip() else Completion(text, "null", "The reply has no text.")


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that the server asks for, or 0."""
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after", "")))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return 0.0


class Received(NamedTuple):
    status: int
    body: str
    headers: Mapping[str, str]


class Lost(NamedTuple):
    """No response came."""

    how: Literal["no_connection", "timeout", "broken"]
    cause: str


def _replace_headers(key: str, request: Any) -> None:
    """The package adds an organisation, a project and headers from OPENAI_* variables. None is another server's."""
    own = {
        "Host": request.url.netloc.decode(),
        "Content-Type": "application/json",
        "Content-Length": str(len(request.content)),
        "Accept": "application/json",
        "User-Agent": "camvr",
        "X-Stainless-Raw-Response": "true",  # the package reads it back, to know what to return
    }
    request.headers.clear()
    request.headers.update(own | ({"Authorization": f"Bearer {key}"} if key else {}))


class Connection:
    """Sends requests through the `openai` package, with only the credentials that the address may have.

    The package's own retries are off. It gives up on a Retry-After of over two minutes, pauses only the thread that was
    told to wait, cannot be interrupted, and retries a wrong address and a spent quota.
    """

    def __init__(self, address: Address, timeout: float) -> None:
        import openai  # it is slow to import, and a run whose replies are all cached never connects

        hooks: list[Any] = [] if address.gets_openai_account else [partial(_replace_headers, address.key)]
        # A redirect would take the pictures, and perhaps the key, to an address that nobody named.
        http = openai.DefaultHttpxClient(follow_redirects=False, event_hooks={"request": hooks})
        weakref.finalize(self, http.close)
        try:
            self._client = openai.OpenAI(
                base_url=address.base,
                api_key=address.key or "none",  # without one, the package takes OPENAI_API_KEY
                default_query=address.query,
                timeout=openai.Timeout(timeout, connect=min(timeout, 10)),
                max_retries=0,
                http_client=http,
            )
        except Exception as error:
            if type(error).__name__ != "InvalidURL":  # by name, since the package's HTTP library varies
                raise
            raise InputError(f"{address.base}: cannot be used ({first_line(error)}). Check --endpoint.") from error

    def post(self, request: Mapping[str, Any]) -> Received | Lost:
        """The package's errors are not passed on, since they hold whatever the server echoed."""
        import openai

        try:
            response = self._client.chat.completions.with_raw_response.create(**request).http_response
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            cause = error.__cause__ or error
            if type(cause).__name__.startswith(("Connect", "Proxy")):
                return Lost("no_connection", first_line(cause))
            return Lost("timeout" if isinstance(error, openai.APITimeoutError) else "broken", first_line(cause))
        return Received(response.status_code, response.text, response.headers)
