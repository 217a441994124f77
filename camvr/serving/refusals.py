"""Reads a request's body, gives errors in OpenAI's shape, and stops the work for a client that has gone."""

import asyncio
import json
from contextlib import suppress
from typing import Any, TypeVar

from fastapi import Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json
from starlette.types import ASGIApp, Receive, Scope, Send

from camvr.plumbing.errors import InputError

Body = TypeVar("Body", bound=BaseModel)

_TYPES = {401: "authentication_error", 429: "rate_limit_error"} | dict.fromkeys((500, 502, 504), "server_error")


class Refusal(InputError):
    def __init__(self, message: str, *, status: int = 400, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.param, self.code = status, param, code

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        """What a fault of the server's own says stays in its log."""
        if isinstance(error, InputError):
            return error if isinstance(error, cls) else cls(str(error))
        return cls("The server failed on this request. Its log has the cause.", status=500)

    @classmethod
    def queue_full(cls) -> "Refusal":
        return cls("The queue is full. Try again shortly.", status=429, code="rate_limit_exceeded")

    @classmethod
    def nothing_asked(cls) -> "Refusal":
        return cls("messages: must end with a user's message that holds some text or a picture.", param="messages")

    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "invalid_request_error")
        message = str(self).encode(errors="backslashreplace").decode()  # it may name a file that is not UTF-8
        return {"error": {"message": message, "type": kind, "param": self.param, "code": self.code}}

    def response(self) -> JSONResponse:
        headers = {429: {"Retry-After": "1"}, 401: {"WWW-Authenticate": "Bearer"}}.get(self.status)
        return JSONResponse(self.body(), self.status, headers)


class Closed(BaseModel):
    """An option that would have no effect is refused, and not passed over."""

    model_config = ConfigDict(extra="forbid")


def event_of(value: Any) -> str:
    """One of a stream's."""
    return f"data: {json.dumps(value)}\n\n"


def _has_more_values(content: bytes, most: int) -> bool:
    """Without parsing, which takes seconds and gigabytes for a body of tiny values. A string counts as one."""
    unescaped = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 4 * most:  # each value may be a string, and have a key
        return True
    between_strings = b"".join(unescaped.split(b'"')[::2])
    return sum(map(between_strings.count, (b",", b"[", b"{"))) > most


def read_json(content: bytes, most_values: int) -> Any:
    if len(content) > most_values and _has_more_values(content, most_values):
        raise Refusal(f"The body holds over {most_values:,} values, the limit. Send fewer messages.", status=413)
    try:
        return from_json(content, allow_inf_nan=False)
    except ValueError as error:
        raise Refusal(f"The body: is not JSON ({error}).") from error


def validated(kind: type[Body], body: Any) -> Body:
    if not isinstance(body, dict):
        raise Refusal("The body: must be a JSON object.")
    try:
        return kind.model_validate(body)
    except ValidationError as error:
        fault = error.errors(include_input=False, include_url=False)[0]
        param = ".".join(map(str, fault["loc"]))[:200] or None
        cause = "is not supported. Remove it" if fault["type"] == "extra_forbidden" else fault["msg"]
        raise Refusal(f"{param or 'The body'}: {cause.removeprefix('Value error, ')}.", param=param) from error


class UntilClientGoes(Response):
    """Runs what sends the response, and cancels it if the client disconnects."""

    def __init__(self, work: ASGIApp) -> None:
        super().__init__()
        self.work = work

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The body has been read, so all that can still be received is a disconnect.
        work, gone = tasks = asyncio.ensure_future(self.work(scope, receive, send)), asyncio.ensure_future(receive())
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            gone.cancel()
            work.cancel()
        with suppress(asyncio.CancelledError):
            await work
