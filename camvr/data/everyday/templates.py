"""Lists of wordings, written as text."""

import re
from collections.abc import Mapping
from random import Random

_ALTERNATIVES = re.compile(r"\[([^][]*)\]")
_SLOT = re.compile(r"\{(\w+)\}")
_BEFORE_VOWEL = re.compile(r"( a) (?=[aeiou])")
_SENTENCE_START = re.compile(r"(?:^|[.?!]\s)[a-z]")


def options(text: str) -> tuple[str, ...]:
    """The items of a text that has bars or line breaks between them."""
    return tuple(item.strip() for item in re.split(r"[|\n]", text) if item.strip())


def fill(rng: Random, template: str, slots: Mapping[str, str]) -> str:
    """Pick one of each `[this/that]`, and fill each `{slot}`."""
    chosen = _ALTERNATIVES.sub(lambda match: rng.choice(match[1].split("/")), template)
    return _SLOT.sub(lambda match: slots[match[1]], chosen)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def typed(rng: Random, text: str) -> str:
    """The text as someone might type it: mostly with care, at times in lower case or with no last mark."""
    chance, text = rng.random(), _BEFORE_VOWEL.sub(r"\1n ", text)
    text = text.lower() if chance < 0.1 else _SENTENCE_START.sub(lambda match: match[0].upper(), text)
    return text.rstrip(".?!") if 0.04 < chance < 0.16 else text
