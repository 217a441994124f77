"""Counts the tokens of a model whose tokenizer and template are on a server."""

import math
from collections.abc import Sequence
from typing import Any

from transformers import AutoTokenizer

from camvr.backbones import Exchange
from camvr.backbones.loading import loading_errors, open_source
from camvr.dialogue.spans import Ruler

_BYTES_PER_TOKEN = 4
_TOKENS_PER_MESSAGE = 4  # its role and the marks around it, as in ChatML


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
