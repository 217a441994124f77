"""What the decoder is given for one turn, and its token ids under a family's template."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from torch import Tensor

CONTEXT_SLOT = -1  # stands among token ids where a context vector goes

_CACHED_TEXTS, _CACHED_CHARACTERS = 20_000, 200


class Exchange(NamedTuple):
    question: str
    answer: str


class Thread:
    """Stands for one dialogue. While its states hold this, the decoder may keep its last turn's keys and values."""


class Again(NamedTuple):
    """A further picture in the question's message, of which only the tokens that its map rates highest are given."""

    grid: Tensor  # (H, W, G)
    focus: Tensor  # (H, W)
    tokens: int


@dataclass(frozen=True)
class Prompt:
    question: str
    history: Sequence[Exchange] = ()  # earlier turns that the decoder gets as text
    grids: Sequence[Tensor] = ()  # (H, W, G) for each image in view
    gates: Sequence[Tensor] = ()  # (H, W) for the last grids; empty unless the focus gates
    maps: Sequence[Tensor] = ()  # (H, W) for the last grids, by which `keep_tokens` ranks their tokens
    image_age: int | Sequence[int] = 0  # how many turns ago the images arrived: all of them, or each, oldest first
    keep_tokens: float = 1.0
    again: Sequence[Again] = ()
    added: Tensor | None = None  # (t, D), added to the question's last t tokens
    begun: Sequence[int] = ()  # the first tokens of the answer, for a `Decoding` to go on from; not with `added`
    thread: Thread | None = None  # given if the next turn's prompt is likely to begin with this one
    context: Tensor | None = None  # (t, D): for stored checkpoints, vectors that are placed after the question
    context_first: bool = False  # or before it, where it reads as earlier lines of the same message
    system: str | None = None  # None is the family's own, if it has one


class Message(NamedTuple):
    """One turn, as a family's template gets it."""

    images: int
    question: str
    answer: str | None  # None for the turn being asked


def message_places(answers: Sequence[str | None]) -> list[list[int]]:
    """The turns of each user message. One with no answer joins the next: shown as empty, it would teach silence."""
    places: list[list[int]] = [[]]
    for place, answer in enumerate(answers):
        places[-1].append(place)
        if answer:
            places.append([])
    return [turns for turns in places if turns]


def chat_messages(turns: Sequence[Message], system: str | None = None) -> list[dict[str, Any]]:
    """As transformers' chat templates take them."""
    messages: list[dict[str, Any]] = (
        [{"role": "system", "content": [{"type": "text", "text": system}]}] if system else []
    )
    for images, question, answer in turns:
        content = [*[{"type": "image"}] * images, {"type": "text", "text": question}]
        messages.append({"role": "user", "content": content})
        if answer is not None:
            messages.append({"role": "assistant", "content": [{"type": "text", "text": answer}]})
    return messages


class ImageTokens(NamedTuple):
    """An image as it reaches the decoder."""

    values: Tensor  # (v, D)
    places: Tensor  # (v,): where each stands in the row-major grid, which `keep_tokens` may have thinned
    rows: int
    columns: int


def _encode(tokenizer: Any, text: str) -> tuple[int, ...]:
    return tuple(tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False))


# Training meets the same sentences again and again.
_encode_short = lru_cache(_CACHED_TEXTS)(_encode)


class ChatFormat:
    """Turns a prompt into token ids. A family's `render` writes the image token, `marker`, once for each image."""

    def __init__(self, tokenizer: Any, marker_id: int, render: Callable[[Sequence[Message], str | None], str]) -> None:
        self.tokenizer = tokenizer
        self.marker_id = marker_id
        self.marker: str = tokenizer.convert_ids_to_tokens(marker_id)
        self.render = render
        specials = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._special_text = re.compile("|".join(map(re.escape, sorted(specials, key=len, reverse=True))))

    def plain_ids(self, text: str) -> list[int]:
        """Text stays text, even where it spells a special token."""
        encode = _encode_short if len(text) <= _CACHED_CHARACTERS else _encode
        return list(encode(self.tokenizer, text))

    def _inner_ids(self, text: str) -> list[int]:
        """Without the space that Llama's tokenizer puts at the start of a text."""
        return self.plain_ids(f"\n{text}")[len(self.plain_ids("\n")) :]

    def prompt_ids(self, prompt: Prompt, images: Sequence[list[int]]) -> list[int]:
        """Up to where the answer begins. `images` holds the placeholders of each image in view.

        The marker also holds every other place that the tokenizer must not fill: the context, and a user's text that
        spells a special token. Each mark is then replaced, in order.
        """
        fills: list[list[int]] = []

        def mark(ids: list[int]) -> str:
            fills.append(ids)
            return self.marker

        def as_text(text: str) -> str:
            return self._special_text.sub(lambda match: mark(self._inner_ids(match[0])), text)

        system = as_text(prompt.system) if prompt.system else None
        turns, messages = [*prompt.history, Exchange(prompt.question, "")], []
        ages = [prompt.image_age] * len(images) if isinstance(prompt.image_age, int) else prompt.image_age
        ages = [*ages[: len(images) - len(prompt.again)], *[0] * len(prompt.again)]
        for places in message_places([answer for _, answer in turns]):
            shown = [ids for ids, age in zip(images, ages, strict=False) if max(0, len(turns) - 1 - age) in places]
            fills.extend(shown)
            question, is_current = "\n".join(turns[place][0] for place in places), places[-1] == len(prompt.history)
            slots = [CONTEXT_SLOT] * len(prompt.context) if is_current and prompt.context is not None else []
            if slots and prompt.context_first:
                text = mark(slots) + as_text(question)
            else:
                text = as_text(question) + (mark(slots) if slots else "")  # Eq. 20: image, question, context
            messages.append(Message(len(shown), text, None if is_current else as_text(turns[places[-1]][1])))
        remaining = iter(fills)
        marked = self.tokenizer.encode(self.render(messages, system), add_special_tokens=False, verbose=False)
        return [id_ for token in marked for id_ in (next(remaining) if token == self.marker_id else [token])]
