"""A model behind an OpenAI-compatible chat completions route."""

import base64
import io
import json
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from http.client import HTTPException
from typing import Any
from urllib import request
from urllib.error import HTTPError
from urllib.parse import urlencode

from camvr.address import KEY_VARIABLE, Address
from camvr.data import Dialogue, load_image
from camvr.errors import InputError, first_line
from camvr.evaluation.settings import EvalSettings
from camvr.evaluation.systems.base import Said, TextHistorySystem
from camvr.retrieval.reasoning.completion import retry_after

_PAUSES = (1, 2, 4, 8, 16, 30)  # seconds before each further attempt
_TIMEOUT = 300
_PASSING = (408, 409, 429, 500, 502, 503, 504)


@lru_cache(maxsize=64)
def _image_part(image: Any) -> dict[str, Any]:
    """The pixels that a local model would get, without loss."""
    load_image(image).save(encoded := io.BytesIO(), "PNG")
    url = "data:image/png;base64," + base64.b64encode(encoded.getvalue()).decode()
    return {"type": "image_url", "image_url": {"url": url}}


class Endpoint(TextHistorySystem):
    def __init__(self, settings: EvalSettings) -> None:
        super().__init__(settings)
        address = Address(str(settings.endpoint))
        self.without_secrets = address.without_secrets
        self.shown, self.key = f"{address.base}/chat/completions", address.key
        self.url = f"{self.shown}?{urlencode(address.query)}" if address.query else self.shown
        self.limit_name = "max_tokens"

    def describe(self) -> dict[str, Any]:
        return {
            "model_id": self.settings.model,
            "endpoint": self.shown,
            "prompt": "the server's",
            "image_preparation": "the server's",
        }

    def check(self, dialogues: Sequence[Dialogue]) -> None:
        """One request, so that a wrong address, key or model leaves no folder behind."""
        first = self.conversation(dialogues[0], [])
        try:
            self._ask(first, pauses=())
        except InputError as error:
            if "max_completion_tokens" in str(error):  # OpenAI's newer models refuse the older name
                self.limit_name = "max_completion_tokens"
            elif getattr(error.__cause__, "code", None) not in _PASSING:
                raise
            self._ask(first)

    def reply(self, conversations: Sequence[Sequence[Said]]) -> list[str]:
        with ThreadPoolExecutor(len(conversations)) as pool:
            return list(pool.map(self._ask, conversations))

    def _request(self, conversation: Sequence[Said]) -> request.Request:
        messages: list[dict[str, Any]] = []
        for images, question, answer in conversation:
            content = [*map(_image_part, images), {"type": "text", "text": question}] if images else question
            messages.append({"role": "user", "content": content})
            if answer is not None:
                messages.append({"role": "assistant", "content": answer})
        decoding = {"temperature": 0, self.limit_name: self.settings.max_new_tokens}
        body = json.dumps({"model": self.settings.model, "messages": messages, **decoding}).encode()
        message = request.Request(self.url, body, {"Content-Type": "application/json"})
        if self.key:
            message.add_unredirected_header("Authorization", f"Bearer {self.key}")
        return message

    def _ask(self, conversation: Sequence[Said], pauses: Sequence[float] = _PAUSES) -> str:
        try:
            with request.urlopen(self._request(conversation), timeout=_TIMEOUT) as response:
                body = response.read()
        except (OSError, HTTPException) as error:
            if pauses and getattr(error, "code", _PASSING[0]) in _PASSING:
                time.sleep(max(pauses[0], min(retry_after(getattr(error, "headers", {})), _TIMEOUT)))
                return self._ask(conversation, pauses[1:])
            said = " ".join(error.read(2**16).decode(errors="replace").split()) if isinstance(error, HTTPError) else ""
            cause = self.without_secrets(f"{first_line(error)} {said}")[:500].strip()
            raise InputError(
                f"{self.shown}: {cause}. Check --endpoint (it mostly ends in /v1), --model and {KEY_VARIABLE}."
            ) from error
        try:
            message = json.loads(body)["choices"][0]["message"]
            return (message["content"] or message.get("refusal") or "").strip()
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            said = self.without_secrets(body.decode(errors="replace"))
            raise InputError(f"{self.shown}: its reply is not a chat completion: {said[:200]!r}") from error
