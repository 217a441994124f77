"""Typed access to one JSON object of a user's file, with errors that name its place."""

import base64
import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache
from itertools import chain
from typing import Any

from camvr.data.formats.cells import as_list, image_items, number_items, text_items, unpacked
from camvr.data.formats.json_records import too_deep
from camvr.plumbing.errors import InputError
from camvr.plumbing.limits import MAX_NESTING

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
# What other tools call our keys.
_ANSWER_WORDS = ("answer", "response", "reply", "output", "completion", "target", "label", "gold", "ground_truth")
_SYNONYMS = {
    "image": ("img", "image_path", "image_paths", "image_file", "image_url", "photo", "picture"),
    "answers": _ANSWER_WORDS,
    "references": ("answer", "answers", "gold", "ground_truth"),
    "choices": ("options",),
}


def require_whole_characters(text: str, what: str) -> None:
    """A cut through an emoji leaves half of one, which can be neither tokenised nor saved."""
    if not text.isascii() and _HALF_CHARACTER.search(text):
        raise InputError(f"{what} holds half of a Unicode character. Remove or complete it.")


def tidy_text(value: Any, what: str) -> str:
    """Trimmed and in NFC; it may be empty. `what` is the value's place and name."""
    if type(value) not in (str, int, float):
        raise InputError(f"{what} must be text, not {value!r:.40}.")
    require_whole_characters(str(value), what)
    return unicodedata.normalize("NFC", str(value)).strip()


def words(text: str) -> str:
    """In a form in which `in` matches whole words only."""
    return " {} ".format(" ".join(re.findall(r"\w+", text.casefold())))


def id_text(value: Any) -> str:
    """A data frame hands the id 7 back as 7.0."""
    return unicodedata.normalize("NFC", re.sub(r"^(\d+)\.0$", r"\1", str(value).strip()))


@lru_cache(maxsize=4096)
def _meant(key: str, absent: tuple[str, ...]) -> str | None:
    if key.endswith("_id") or len(key) > 40:
        return None
    word = key.lower()
    close = (name for spelling in (word, f"{word}s") for name in get_close_matches(spelling, absent, n=1, cutoff=0.8))
    return next(chain((name for name in absent if word in _SYNONYMS.get(name, ())), close), None)


def _storable(value: Any, where: str, depth: int = 1) -> Any:
    """A user's own value, as a JSON file can hold it."""
    if depth > MAX_NESTING:
        raise too_deep(where)
    if isinstance(value, dict):
        return {_storable(key, where): _storable(item, where, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_storable(item, where, depth + 1) for item in value]
    if isinstance(value, str) and not value.isascii():
        require_whole_characters(value, f"{where}: {value!r:.40}")
    return base64.b64encode(value).decode() if isinstance(value, bytes) else value


class Fields:
    """Keys match in any letter case, null is the same as absent, and text in a list's place is read as a cell.

    A key that is only like one of `rare` is taken for the user's own, and not for a misspelling.
    """

    def __init__(self, record: Any, known: Sequence[str], where: str, *, rare: Sequence[str] = ()) -> None:
        if not isinstance(record, dict):
            raise InputError(f"{where}: must be a JSON object, {{...}}, not {record!r:.40}.")
        self.where = where
        self.values: dict[str, Any] = {}
        self.extra: dict[str, Any] = {}
        for key, value in record.items():
            name = key.strip().lower()
            if name in self.values:
                raise self.error(f"the key '{name}' appears twice. Keep one.")
            if value is not None:
                is_known = name in known or name in rare
                (self.values if is_known else self.extra)[name if is_known else key] = value
        # Users may add keys of their own, but a misspelt "answers" would lose data without a word.
        absent = tuple(name for name in known if name not in self.values) if self.extra else ()
        for key in self.extra:
            if meant := _meant(key, absent):
                raise self.error(f"unknown key '{key}'. Did you mean '{meant}'? If not, rename it.")
        self.extra = _storable(self.extra, where) if self.extra else {}

    def error(self, message: str) -> InputError:
        return InputError(f"{self.where}: {message}")

    def items(self, key: str) -> list[Any]:
        return as_list(unpacked(self.values.get(key), self.where))

    def numbers(self, key: str) -> list[Any]:
        """Not yet checked: each may still be text."""
        return number_items(self.values.get(key), self.where)

    def _text(self, key: str, value: Any) -> str:
        if type(value) is str and value.isascii():
            return value.strip()
        return tidy_text(value, f"{self.where}: '{key}'")

    def optional_text(self, key: str) -> str | None:
        return (self._text(key, self.values[key]) or None) if key in self.values else None

    def text(self, key: str) -> str:
        if (text := self.optional_text(key)) is None:
            raise self.error(f"'{key}' is missing or empty, and is required.")
        return text

    def id(self, key: str) -> str:
        text = self.text(key)
        return id_text(text) if isinstance(self.values[key], float) else text

    def texts(self, key: str, *, may_be_box: bool = False) -> tuple[str, ...]:
        if key not in self.values:
            return ()
        return self._texts(key, text_items(self.values[key], f"{self.where}: '{key}'", may_be_box=may_be_box))

    def paths(self, key: str) -> tuple[str, ...]:
        return self._texts(key, image_items(self.values.get(key), self.where))

    def _texts(self, key: str, values: list[Any]) -> tuple[str, ...]:
        texts = tuple([self._text(key, value) for value in values])
        if not all(texts):
            raise self.error(f"'{key}' holds empty text. Fill it in, or leave it out.")
        return texts

    def turn_numbers(self, key: str) -> tuple[int, ...]:
        if (lone := self.values.get(key)) is None:
            return ()
        if type(lone) is int and 1 <= lone < 10**9:
            return (lone,)
        numbers = [str(value).strip().removesuffix(".0") for value in self.numbers(key)]
        if not all(number.isdecimal() and len(number) < 10 and int(number) >= 1 for number in numbers):
            raise self.error(f"'{key}' takes turn numbers, counted from 1, not {self.values[key]!r:.40}.")
        return tuple(map(int, numbers))

    def earlier_turns(self, key: str, turn: int) -> tuple[int, ...]:
        numbers = self.turn_numbers(key)
        if numbers and max(numbers) >= turn:
            raise self.error(f"'{key}' is {list(numbers)}, but may only name turns before turn {turn}.")
        return numbers
