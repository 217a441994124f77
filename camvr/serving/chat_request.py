"""The body of a chat completion."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from camvr.serving.refusals import Closed, Refusal
from camvr.serving.settings import DEFAULT_TOKENS, ServeSettings


def _only_zero(value: float | None) -> float | None:
    if value:
        raise ValueError("only 0 is supported")
    return value


Penalty = Annotated[float | None, AfterValidator(_only_zero)]


class ImageUrl(BaseModel):
    url: str


class Part(BaseModel):
    type: Literal["text", "image_url"]
    text: str | None = None
    image_url: Annotated[ImageUrl | None, BeforeValidator(lambda url: {"url": url} if type(url) is str else url)] = None


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[
        list[Part], BeforeValidator(lambda text: [{"type": "text", "text": text}] if type(text) is str else text)
    ]


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class OwnOptions(Closed):
    memory: bool = True
    inspect: bool = False


class ChatRequest(Closed):
    messages: list[ChatMessage] = Field(min_length=1)
    model: str | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    stop: Annotated[
        list[Annotated[str, Field(min_length=1, max_length=100)]],
        Field(max_length=4),
        BeforeValidator(lambda stop: [stop] if type(stop) is str else [] if stop is None else stop),
    ] = Field(default_factory=list)
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    camvr: OwnOptions = OwnOptions()
    # Clients send these by habit. Only the values that change nothing are taken.
    n: Literal[1] | None = None
    frequency_penalty: Penalty = None
    presence_penalty: Penalty = None
    logprobs: Literal[False] | None = None
    store: Literal[False] | None = None
    logit_bias: dict[str, Any] | None = Field(None, max_length=0)
    tools: list[Any] | None = Field(None, max_length=0)
    response_format: dict[Literal["type"], Literal["text"]] | None = None
    user: str | None = None
    metadata: dict[str, Any] | None = None

    def most_tokens(self, settings: ServeSettings) -> int:
        param = "max_completion_tokens" if self.max_completion_tokens else "max_tokens"
        most = getattr(self, param) or min(DEFAULT_TOKENS, settings.max_tokens)
        if most > settings.max_tokens:
            limit = f"the limit is {settings.max_tokens:,}, which the server's --max_tokens sets"
            raise Refusal(f"{param}: is {most:,}, and {limit}.", param=param)
        return most
