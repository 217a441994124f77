"""The body of a chat completion, as far as camvr reads it."""

from typing import Annotated, Any, Literal

import torch
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from camvr.decoding.sampling import Sampling
from camvr.serving.refusals import Closed, Refusal

# With any of these, a plain answer would be a wrong one. The rest of what camvr does not know is passed over.
_DEMANDS = (
    *("logprobs", "audio", "web_search_options", "continue_final_message", "ignore_eos"),
    *("grammar", "json_schema", "regex", "ebnf", "structured_outputs"),
    *("guided_json", "guided_regex", "guided_choice", "guided_grammar"),
)


def _parts(content: Any) -> Any:
    listed = [] if content is None else [content] if type(content) is str else content
    return (
        [{"type": "text", "text": one} if type(one) is str else one for one in listed]
        if type(listed) is list
        else listed
    )


def _stops(stop: Any) -> Any:
    listed = [stop] if type(stop) is str else stop or []
    return [one for one in listed if one != ""] if type(listed) is list else listed


class ImageUrl(BaseModel):
    model_config = ConfigDict(extra="allow")

    url: str


class Part(BaseModel):
    type: str
    text: str | None = None
    image_url: Annotated[ImageUrl | None, BeforeValidator(lambda url: {"url": url} if type(url) is str else url)] = None


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Annotated[list[Part], BeforeValidator(_parts)] = Field(default_factory=list)
    tool_calls: list[dict[str, Any]] | None = None
    function_call: dict[str, Any] | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class OwnOptions(Closed):
    memory: bool = True
    inspect: bool = False


class ChatRequest(BaseModel):
    """In front of an engine, which judges the other keys itself."""

    model_config = ConfigDict(extra="allow")

    messages: list[ChatMessage] = Field(min_length=1)
    stream: bool | None = None
    max_tokens: Annotated[int | None, Field(ge=1), BeforeValidator(lambda most: None if most == -1 else most)] = None
    max_completion_tokens: int | None = Field(None, ge=1)
    camvr: OwnOptions = OwnOptions()

    @property
    def most_tokens(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens


class ModelRequest(ChatRequest):
    """For a model that camvr runs."""

    stream_options: StreamOptions | None = None
    stop: Annotated[list[Annotated[str, Field(max_length=100)]], Field(max_length=16), BeforeValidator(_stops)] = Field(
        default_factory=list
    )
    temperature: float | None = Field(None, ge=0, le=100)
    top_k: int | None = Field(None, ge=-1)
    top_p: float | None = Field(None, ge=0, le=1)
    min_p: float | None = Field(None, ge=0, le=1)
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    repetition_penalty: float | None = Field(None, ge=0.01, le=100)
    repeat_penalty: float | None = Field(None, ge=0.01, le=100)  # llama.cpp's name
    logit_bias: dict[int, Annotated[float, Field(ge=-100, le=100)]] | None = Field(None, max_length=1024)
    seed: int | None = Field(None, ge=-(2**63), lt=2**64)
    n: int | None = None
    tool_choice: Any = None
    function_call: Any = None
    response_format: dict[str, Any] | None = None

    def require_possible(self, vocabulary: int) -> None:
        demands = {key: (self.model_extra or {}).get(key) not in (None, False, "", []) for key in _DEMANDS} | {
            "n": self.n not in (None, 1),
            "tool_choice": self.tool_choice not in (None, "auto", "none"),
            "function_call": self.function_call not in (None, "auto", "none"),
            "response_format": (self.response_format or {}).get("type", "text") != "text",
        }
        if key := next((key for key, is_made in demands.items() if is_made), None):
            raise Refusal(
                f"{key}: this model gives one answer, in plain text, and calls no tool. Remove it.", param=key
            )
        if not all(0 <= token < vocabulary for token in self.logit_bias or ()):
            raise Refusal(f"logit_bias: this model's tokens are 0 to {vocabulary - 1}.", param="logit_bias")

    def sampling(self) -> Sampling | None:
        """None for the likeliest tokens as they are."""
        penalties: dict[str, Any] = {
            "presence_penalty": self.presence_penalty or 0.0,
            "frequency_penalty": self.frequency_penalty or 0.0,
            "repetition_penalty": self.repetition_penalty or self.repeat_penalty or 1.0,
            "logit_bias": self.logit_bias or {},
        }
        if not self.temperature:
            return None if (sampling := Sampling(**penalties)) == Sampling() else sampling
        (rng := torch.Generator()).manual_seed(rng.seed() if self.seed is None else self.seed)
        return Sampling(
            temperature=max(self.temperature, 1e-6),
            top_k=max(0, self.top_k or 0),
            top_p=1.0 if self.top_p is None else self.top_p,
            min_p=self.min_p or 0.0,
            rng=rng,
            **penalties,
        )
