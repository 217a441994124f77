"""Turns a prompt into token ids, through a family's template."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from camvr.backbones.prompt import Exchange, Message, Prompt, message_places

CONTEXT_SLOT = -1  # stands among token ids where a context vector goes

_CACHED_TEXTS, _CACHED_CHARACTERS = 20_000, 200


def _encode(tokenizer: Any, text: str) -> tuple[int, ...]:
    return tuple(tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False))


# Training meets the same sentences again and again.
_encode_short = lru_cache(_CACHED_TEXTS)(_encode)


class ChatFormat:
    """`render` writes the image token, `marker`, once for each image."""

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
