"""Typed access to one JSON object of a user's file, with errors that name its place."""

import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

from camvr.errors import InputError

# What other tools call our keys.
_SYNONYMS = {
    **dict.fromkeys(("img", "image_path", "image_paths", "image_file", "image_url", "photo", "picture"), "image"),
    **dict.fromkeys(("response", "reply", "output", "target", "label"), "answers"),
    **dict.fromkeys(("answer", "answers", "gold", "ground_truth"), "references"),
    "options": "choices",
}


class Fields:
    """Keys match in any letter case, null is the same as absent, and a lone value is a list of one."""

    def __init__(self, record: Any, known: Sequence[str], where: str) -> None:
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
                (self.values if name in known else self.extra)[name if name in known else key] = value
        # Users may add keys of their own, but a misspelt "answers" would lose data without a word.
        absent = [name for name in known if name not in self.values]
        for key in self.extra:
            spellings = (key.lower(), _SYNONYMS.get(key.lower(), ""))
            meant = [name for word in spellings for name in get_close_matches(word, absent, n=1, cutoff=0.8)]
            if meant and not key.endswith("_id"):
                raise self.error(f"unknown key '{key}'. Did you mean '{meant[0]}'?")

    def error(self, message: str) -> InputError:
        return InputError(f"{self.where}: {message}")

    def items(self, key: str) -> list[Any]:
        value = self.values.get(key, [])
        return value if isinstance(value, list) else [value]

    def _text(self, key: str, value: Any) -> str:
        if type(value) not in (str, int, float):
            raise self.error(f"'{key}' must be text, not {value!r:.40}.")
        try:
            str(value).encode()
        except UnicodeEncodeError as error:
            raise self.error(f"'{key}' holds half of a Unicode character. Remove or complete it.") from error
        return unicodedata.normalize("NFC", str(value)).strip()

    def optional_text(self, key: str) -> str | None:
        return self._text(key, self.values.get(key, "")) or None

    def text(self, key: str) -> str:
        if (text := self.optional_text(key)) is None:
            raise self.error(f"'{key}' is missing or empty, and is required.")
        return text

    def texts(self, key: str) -> tuple[str, ...]:
        texts = tuple(self._text(key, value) for value in self.items(key))
        if not all(texts):
            raise self.error(f"'{key}' holds empty text. Fill it in, or leave it out.")
        return texts

    def turn_numbers(self, key: str) -> tuple[int, ...]:
        numbers = [str(value).strip().removesuffix(".0") for value in self.items(key)]
        if not all(number.isdecimal() and len(number) < 10 and int(number) >= 1 for number in numbers):
            raise self.error(f"'{key}' takes turn numbers, counted from 1, not {self.values[key]!r:.40}.")
        return tuple(map(int, numbers))

    def earlier_turns(self, key: str, turn: int) -> tuple[int, ...]:
        numbers = self.turn_numbers(key)
        if any(number >= turn for number in numbers):
            raise self.error(f"'{key}' is {list(numbers)}, but may only name turns before turn {turn}.")
        return numbers
