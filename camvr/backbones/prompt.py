"""What the decoder is given for one turn, in terms that fit every family."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor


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
