"""The records of a published annotation file, with errors that name their place."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from camvr.data.formats.fields import Fields, tidy_text
from camvr.data.formats.json_records import json_records
from camvr.plumbing.errors import InputError

BLANK = "(blank)"  # a dialogue file holds no empty text, and an empty option has to keep its place
# The references of a question that its dialogue does not answer.
NOT_MENTIONED = ("Not mentioned", "It was not mentioned", "Never mentioned", "No information available")


def read_records(path: Path, keys: Sequence[str]) -> Iterator[Fields]:
    for where, record in json_records(path):
        if isinstance(record, InputError):
            raise record
        yield Fields(record, keys, where)


def whole_number(value: Any, what: str) -> int:
    """`what` is the value's place and name. Data frames hand a 7 back as 7.0 or "7"."""
    if type(value) is int and value >= 0:
        return value
    digits = str(value).strip().removesuffix(".0")
    if not digits.isdecimal() or len(digits) > 18:
        problem = "is missing" if value is None else f"is {value!r:.40}"
        raise InputError(f"{what} {problem}, and must be a whole number from 0.")
    return int(digits)


class Record:
    """One object of a nested annotation file. Ids and numbers may be written as text."""

    def __init__(self, values: Any, where: str) -> None:
        if not isinstance(values, dict):
            raise InputError(f"{where}: must be a JSON object, {{...}}, not {values!r:.40}.")
        self.values, self.where = values, where

    def error(self, key: str, wanted: str) -> InputError:
        found = f"is {self.values[key]!r:.60}" if key in self.values else "is missing"
        return InputError(f"{self.where}: '{key}' {found}, and must be {wanted}.")

    def has(self, key: str) -> bool:
        return self.values.get(key) is not None

    def text(self, key: str) -> str:
        value = self.values.get(key)
        if type(value) not in (str, int, float) or not str(value).strip():
            raise self.error(key, "text or a number")
        return str(value).strip()

    def line(self, key: str) -> str:
        """Text in NFC, with single spaces."""
        return " ".join(tidy_text(self.text(key), f"{self.where}: '{key}'").split())

    def lines(self, key: str) -> list[str]:
        return [" ".join(tidy_text(value, f"{self.where}: each of '{key}'").split()) for value in self._list(key)]

    def id(self, key: str) -> str:
        return self.text(key).removesuffix(".0")

    def numbers(self, key: str, count: int, wanted: str) -> list[float]:
        value = self.values.get(key)
        try:
            numbers = [float(str(number)) for number in (value if isinstance(value, list) else [value])]
        except ValueError:
            numbers = []
        if len(numbers) != count or not all(map(math.isfinite, numbers)):
            raise self.error(key, wanted)
        return numbers

    def flag(self, key: str) -> bool:
        """False if it is absent."""
        flag = str(self.values.get(key) or 0).strip().lower().removesuffix(".0")
        if flag not in ("0", "1", "false", "true"):
            raise self.error(key, "0 or 1")
        return flag in ("1", "true")

    def child(self, key: str) -> "Record":
        if not isinstance(self.values.get(key), dict):
            raise self.error(key, "a JSON object")
        return Record(self.values[key], f"{self.where}: {key}")

    def children(self, key: str) -> list["Record"]:
        return [Record(values, f"{self.where}: {key}[{index}]") for index, values in enumerate(self._list(key))]

    def _list(self, key: str) -> list[Any]:
        if not isinstance(values := self.values.get(key), list):
            raise self.error(key, "a list")
        return values


def read_nested(path: Path, key: str, advice: str) -> list[Record]:
    """The records of a file. Each has `key`, or this is another kind of file, and `advice` says which is wanted."""
    records = []
    for where, values in json_records(path):
        if isinstance(values, InputError):
            raise values
        records.append(Record(values, where))
        if not records[-1].has(key):
            raise InputError(f"{where}: has no '{key}'. {advice}")
    return records
