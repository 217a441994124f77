"""Errors in OpenAI's shape."""

from typing import Any, TypeVar

from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, ValidationError

from camvr.errors import InputError

Body = TypeVar("Body", bound=BaseModel)

_TYPES = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error", 502: "server_error"}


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


def parse_body(kind: type[Body], content: bytes) -> Body:
    try:
        return kind.model_validate_json(content)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        param = ".".join(map(str, fault["loc"]))[:200] or None
        cause = "is not supported. Remove it" if fault["type"] == "extra_forbidden" else fault["msg"]
        raise Refusal(f"{param or 'The body'}: {cause.removeprefix('Value error, ')}.", param=param) from error
