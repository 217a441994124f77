"""A model behind an OpenAI-compatible chat completions route."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from transformers import AutoTokenizer

from camvr.backbones import Exchange
from camvr.backbones.loading import loading_errors, open_source
from camvr.data import Dialogue
from camvr.dialogue.memory.spans import Ruler
from camvr.evaluation.settings import EvalSettings
from camvr.evaluation.systems.base import Conversation, Replied, Said, TextHistorySystem
from camvr.plumbing.endpoint import PASSING_FAULTS, RESUME, Client, Completion
from camvr.plumbing.endpoint.client import describe_decoding
from camvr.plumbing.images import data_url, load_image

_BYTES_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 4  # its role and the marks around it, as in ChatML

RETRIES = 7  # about a minute in all
TIMEOUT = 300

_HARMLESS = Conversation(None, [Said((), "Say OK.", None)])


def remote_ruler(tokenizer: str | None) -> tuple[Ruler, str]:
    """With a sentence for the scores, on how it counts."""
    own: Any = None
    if tokenizer:
        source = open_source(tokenizer)
        with loading_errors(tokenizer):
            own = AutoTokenizer.from_pretrained(source.location, **source.arguments())

    def text(words: str) -> int:
        if own is None:
            return math.ceil(len(words.encode()) / _BYTES_PER_TOKEN)
        return len(own.encode(words, add_special_tokens=False, verbose=False))

    def prompt(history: Sequence[Exchange]) -> int:
        return sum(text(asked) + (text(answer) + 2 * _TOKENS_PER_MESSAGE if answer else 1) for asked, answer in history)

    how = f"by the tokenizer of {tokenizer}" if tokenizer else f"estimated at {_BYTES_PER_TOKEN} bytes each"
    return Ruler(text, prompt), f"{how}, and {_TOKENS_PER_MESSAGE} for each message"


def _image_part(image: Any) -> dict[str, Any]:
    """The pixels that a local model would get, without loss."""
    return {"type": "image_url", "image_url": {"url": data_url(load_image(image), "PNG")}}


class Endpoint(TextHistorySystem):
    def __init__(self, settings: EvalSettings) -> None:
        super().__init__(settings)
        limits: dict[str, Any] = {"max_tokens": settings.max_new_tokens, "timeout": TIMEOUT, "retries": RETRIES}
        self.client = Client(str(settings.endpoint), settings.model, model_flag="--model", **limits)
        self.decoding = describe_decoding((), settings.max_new_tokens)
        self.ruler, self.token_counts = remote_ruler(settings.tokenizer)
        self._image_part = lru_cache(maxsize=64)(_image_part)  # a later run may find other pictures at these paths

    def describe(self) -> dict[str, Any]:
        return {
            "model_id": self.settings.model,
            "endpoint": f"{self.client.address.base}/chat/completions",
            "prompt": "the server's",
            "image_preparation": "the server's",
            "decoding": self.decoding,
            "token_counts": self.token_counts,
        }

    def check(self, dialogues: Sequence[Dialogue]) -> None:
        """One request, which shows how the server decodes. A wrong address, key or model leaves no folder behind."""
        completion = self._complete(self.first_conversation(dialogues))
        if not self.client.has_answered:  # a filter stopped it before the model saw the options
            completion = self._complete(_HARMLESS)
        self.decoding = describe_decoding(completion.step_downs, self.client.max_tokens)

    def reply(self, conversations: Sequence[Conversation]) -> list[Replied]:
        replies: dict[int, Replied] = {}

        def ask(index: int) -> None:
            completion = self._complete(conversations[index])
            self._require_same_decoding()
            # Half a surrogate pair could not be written to a file.
            replies[index] = Replied(completion.text.encode(errors="replace").decode().strip(), completion.failure)

        self.client.for_each(ask, range(len(conversations)), self.settings.batch_size)
        return [replies[index] for index in range(len(conversations))]

    def _require_same_decoding(self) -> None:
        if (now := describe_decoding(self.client.step_downs, self.client.max_tokens)) != self.decoding:
            problem = f"changed its decoding during the run, from '{self.decoding}' to '{now}'"
            raise self.client.fatal(problem, "One score must not mix the two. Start again with another --out.")

    def _complete(self, conversation: Conversation) -> Completion:
        """A fault of the server's says nothing about the model, so it stops the run and is not scored."""
        completion = self.client.complete(self._messages(conversation))
        if completion.failure in PASSING_FAULTS:
            raise self.client.fatal(str(completion.detail), RESUME)
        if completion.failure == "rejected":
            raise self.client.fatal(str(completion.detail))
        return completion

    def _messages(self, conversation: Conversation) -> list[dict[str, Any]]:
        messages: list[dict[str, Any]] = []
        if conversation.system is not None:
            messages.append({"role": "system", "content": conversation.system})
        for images, question, answer in conversation.turns:
            content = [*map(self._image_part, images), {"type": "text", "text": question}] if images else question
            messages.append({"role": "user", "content": content})
            if answer is not None:
                messages.append({"role": "assistant", "content": answer})
        return messages
