"""Splits a text that is too long for an encoder, so that none of it is lost."""

import re
from collections.abc import Callable

# Where to break, best first: after a sentence, after a clause, between words.
_BREAKS = (re.compile(r"[.!。！\n]\s+|[。！\n]"), re.compile(r"[,;:]\s+"), re.compile(r"\s+"))  # noqa: RUF001


def split_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Pieces that each fit, and together hold every character but the spaces between them."""
    text = text.strip()
    if len(text) < 2 or fits(text):
        return [text]
    middle, reach = len(text) // 2, len(text) // 4
    for pattern in _BREAKS:
        # Only breaks near the middle, since a scrap of a few words would embed badly.
        if near := [found.end() for found in pattern.finditer(text) if abs(found.end() - middle) <= reach]:
            middle = min(near, key=lambda place: abs(place - len(text) // 2))
            break
    return split_to_fit(text[:middle], fits) + split_to_fit(text[middle:], fits)
