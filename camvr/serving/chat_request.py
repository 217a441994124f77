"""The body of a chat completion, and the turns that its messages make."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from camvr.serving.pictures import Picture, open_picture
from camvr.serving.refusals import Refusal
from camvr.serving.settings import DEFAULT_TOKENS, MAX_CHARACTERS, MAX_IMAGES, ServeSettings


class Closed(BaseModel):
    """An option that would have no effect is refused, and not passed over."""

    model_config = ConfigDict(extra="forbid")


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
    ] = []
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    camvr: OwnOptions = OwnOptions()
    # Clients send these by habit. Only the values that change nothing are taken.
    n: Literal[1] | None = None
    frequency_penalty: float | None = Field(None, ge=0, le=0)
    presence_penalty: float | None = Field(None, ge=0, le=0)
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
            raise Refusal(f"{param}: is {most:,}, and the limit is {settings.max_tokens:,}.", param=param)
        return most


@dataclass
class Said:
    """One turn. The last has no answer."""

    question: str = ""
    pictures: list[Picture] = field(default_factory=list)
    answer: str | None = None


def _check_size(messages: list[ChatMessage], settings: ServeSettings) -> None:
    turns = 1 + sum(message.role == "assistant" for message in messages)
    pictures = sum(part.type == "image_url" for message in messages for part in message.content)
    for count, most, name in ((turns, settings.max_turns, "turns"), (pictures, MAX_IMAGES, "pictures")):
        if count > most:
            raise Refusal(f"messages: hold {count:,} {name}, and the limit is {most:,}.", param="messages")


async def turns_of(messages: list[ChatMessage], settings: ServeSettings) -> list[Said]:
    """All that stands between two answers is one turn, system messages too."""
    _check_size(messages, settings)
    turns = [Said()]
    for number, message in enumerate(messages):
        turn, texts, where = turns[-1], [], f"messages.{number}"
        for place, part in enumerate(message.content):
            param = f"{where}.content.{place}"
            if part.type == "text" and part.text is not None:
                texts.append(part.text.strip())
            elif part.type == "image_url" and part.image_url and message.role != "assistant":
                turn.pictures.append(await open_picture(part.image_url.url, param, settings))
            else:
                raise Refusal(f"{param}: needs its {part.type}, and an assistant's must be text.", param=param)
        if message.role != "assistant":
            turn.question = "\n".join(filter(None, [turn.question, *texts]))
        elif turn.question:
            turn.answer = "\n".join(texts)
            turns.append(Said())
        else:
            raise Refusal(f"{where}: an assistant's message must follow a user's text.", param=where)
        if max(len(turn.question), len(turn.answer or "")) > MAX_CHARACTERS:
            raise Refusal(f"{where}: is over {MAX_CHARACTERS:,} characters, the limit.", param=where)
    if not turns[-1].question:
        raise Refusal("messages: must end with a user's message that holds some text.", param="messages")
    return turns
