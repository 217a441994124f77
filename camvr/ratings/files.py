"""A study's key, and the file that a rater saves."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

from camvr.data.formats.fields import Fields
from camvr.plumbing.errors import InputError, check_format_version
from camvr.plumbing.files import read_json, write_json

FORMAT_VERSION = 1
LABELS = ascii_uppercase  # what raters see in place of the systems' names
SCALE = ("very poor", "poor", "fair", "good", "excellent")  # 1 to 5
DIMENSIONS = {
    "coherence": "It follows from the earlier turns and the picture, and contradicts neither.",
    "correctness": "It is true of the picture, and answers what was asked.",
    "naturalness": "It is fluent, and reads as a person would say it.",
    "overall": "How good and useful it is, all things considered.",
}

_POINTS = {str(point): point for point in range(1, len(SCALE) + 1)}


class Response(NamedTuple):
    dialogue_id: str
    turn: int
    system: str


@dataclass(frozen=True)
class Shown:
    id: str
    turns: Sequence[int]
    order: Sequence[str]  # the systems behind A, B, ...


@dataclass(frozen=True)
class Key:
    study: str
    seed: int
    baseline: str  # the system that differences are taken from
    systems: Mapping[str, Any]  # by name, the settings of its run
    dialogues: Sequence[Shown]  # in the page's order

    def save(self, path: Path) -> None:
        write_json(path, {"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def load(cls, path: Path) -> "Key":
        record = read_json(path)
        check_format_version(record.get("format_version", 1), FORMAT_VERSION, path)
        try:
            dialogues = [
                Shown(str(one["id"]), list(map(int, one["turns"])), one["order"]) for one in record["dialogues"]
            ]
            systems = dict(record["systems"])
            if record["baseline"] in systems and all(sorted(one.order) == sorted(systems) for one in dialogues):
                return cls(str(record["study"]), record["seed"], record["baseline"], systems, dialogues)
        except (KeyError, TypeError, ValueError):
            pass
        raise InputError(f"{path}: is not a study's key. Give --key the file that `camvr ratings sample` wrote.")

    def responses(self) -> dict[tuple[int, int, str], Response]:
        """By what a rater sees: the dialogue's number, the turn and the label."""
        return {
            (number, turn, label): Response(dialogue.id, turn, system)
            for number, dialogue in enumerate(self.dialogues, start=1)
            for turn in dialogue.turns
            for label, system in zip(LABELS, dialogue.order, strict=False)
        }


class RaterFile(NamedTuple):
    rater: str
    ratings: dict[Response, dict[str, int]]  # a dimension that was not rated is absent


def _points(entry: Fields) -> dict[str, int]:
    given = {name: text.removesuffix(".0") for name in DIMENSIONS if (text := entry.optional_text(name))}
    for name, text in given.items():
        if text not in _POINTS:
            raise entry.error(f"'{name}' must be a whole number from 1 to {len(SCALE)}, or null, not {text!r:.40}.")
    return {name: _POINTS[text] for name, text in given.items()}


def read_rater_file(path: Path, key: Key) -> RaterFile:
    record = Fields(read_json(path), ("format_version", "study", "rater", "ratings"), str(path))
    check_format_version(record.values.get("format_version", 1), FORMAT_VERSION, path)
    if "ratings" not in record.values:
        raise record.error("is not a rater's file. Give the one that the page's Save button downloads.")
    if (study := record.text("study")) != key.study:
        raise record.error(f"is from the study {study!r:.40}, and the key is for '{key.study}'. Use its own key.")
    responses, ratings = key.responses(), {}
    for number, item in enumerate(record.items("ratings"), start=1):
        entry = Fields(item, ("dialogue", "turn", "system", *DIMENSIONS), f"{path} (rating {number})")
        dialogue, turn, label = entry.id("dialogue"), entry.id("turn"), entry.text("system").upper()
        seen = f"turn {turn!r:.20} of dialogue {dialogue!r:.20} by system {label!r:.20}"
        is_number = all(text.isdecimal() and len(text) < 10 for text in (dialogue, turn))
        if not is_number or (response := responses.get((int(dialogue), int(turn), label))) is None:
            raise entry.error(f"the study has no {seen}. Save the file again from the page.")
        if response in ratings:
            raise entry.error(f"rates {seen} a second time. Keep one.")
        ratings[response] = _points(entry)
    return RaterFile(" ".join(record.text("rater").split()), ratings)
