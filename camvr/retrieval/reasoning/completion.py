"""Reads what a server sends back: a completion, or how long to wait."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from camvr.retrieval.reasoning.model import Reply

FILTERED = "The server's content filter stopped it."


def read_completion(body: str, max_tokens: int, clean: Callable[[str], str]) -> Reply | None:
    """None if the body is not a chat completion. Every text of the server's goes through `clean`."""
    try:
        choice = json.loads(body)["choices"][0]
        message, ending = choice.get("message") or {}, choice.get("finish_reason")
        content, refusal = message.get("content") or "", clean(str(message.get("refusal") or ""))
        if isinstance(content, list):
            content = "".join(piece.get("text") or "" for piece in content)
        text = clean(content + "")
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    if refusal:
        return Reply(text or refusal, failure="refusal", detail=f"The model declined: {refusal!r:.200}")
    if ending == "content_filter":
        return Reply(text, failure="filtered", detail=FILTERED)
    if ending == "length":
        return Reply(text, failure="cut_off", detail=f"The reply passed {max_tokens} tokens. Raise --reply_tokens.")
    return Reply(text) if message else None


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that the server asks for, or 0."""
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after", "")))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return 0.0
