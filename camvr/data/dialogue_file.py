"""The dialogue file: JSON Lines, one dialogue a line."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from camvr.data.fields import Fields
from camvr.data.records import Dialogue, Turn
from camvr.errors import InputError, check_format_version
from camvr.files import StrPath, numbered_lines, parse_json_object, write_json_lines

FORMAT_VERSION = 1

_DIALOGUE_KEYS = ("format_version", "id", "caption", "turns")
_TURN_KEYS = ("image", "question", "answers", "choices", "depends_on", "kind", "instruction_id")


def _image_path(folder: Path, name: str) -> Path:
    """Files written on Windows use backslashes, and macOS stores accents apart from their letters."""
    name = name.replace("\\", "/")
    decomposed = folder / unicodedata.normalize("NFD", name)
    return decomposed if not name.isascii() and decomposed.exists() else folder / name


def _parse_turn(record: Any, number: int, folder: Path, where: str) -> Turn:
    fields = Fields(record, _TURN_KEYS, f"{where}, turn {number}")
    return Turn(
        question=fields.text("question"),
        answers=fields.texts("answers"),
        images=tuple(_image_path(folder, name) for name in fields.texts("image")),
        choices=fields.texts("choices"),
        depends_on=fields.earlier_turns("depends_on", number),
        kind=fields.optional_text("kind"),
        instruction_id=fields.optional_text("instruction_id"),
        extra=fields.extra,
    )


def _parse_dialogue(line: str, folder: Path, where: str) -> Dialogue:
    fields = Fields(parse_json_object(line, where), _DIALOGUE_KEYS, where)
    check_format_version(fields.values.get("format_version", 1), FORMAT_VERSION, where)
    if not fields.items("turns"):
        raise fields.error("'turns' is missing or empty. A dialogue needs at least one turn.")
    if any(key.lower() in ("image", "images") for key in fields.extra):
        raise fields.error("'image' belongs to a turn. Move it into the turn that first shows it.")
    turns = tuple(_parse_turn(turn, number, folder, where) for number, turn in enumerate(fields.items("turns"), 1))
    return Dialogue(fields.text("id"), turns, fields.optional_text("caption"), fields.extra)


def scan_dialogues(path: Path) -> Iterator[tuple[str, Dialogue | InputError]]:
    """For each line, its place and either its dialogue or what is wrong with it."""
    first_seen: dict[str, str] = {}
    where = None
    for where, line in numbered_lines(path):
        try:
            dialogue = _parse_dialogue(line, path.parent, where)
            if (first := first_seen.setdefault(dialogue.id, where)) != where:
                raise InputError(f"{where}: the id '{dialogue.id}' is already used at {first}. Ids must differ.")
        except InputError as error:
            yield where, error
        else:
            yield where, dialogue
    if where is None:
        yield str(path), InputError(f"{path}: holds no dialogues.")


def read_dialogues(path: StrPath) -> list[Dialogue]:
    """Read a dialogue file without opening its images. `load_dialogues` checks those too."""
    dialogues = []
    for _, dialogue in scan_dialogues(Path(path)):
        if isinstance(dialogue, InputError):
            raise dialogue
        dialogues.append(dialogue)
    return dialogues


def _turn_record(turn: Turn, folder: Path) -> dict[str, Any]:
    images = [Path(os.path.relpath(image, folder)).as_posix() for image in turn.images]
    record = {"image": images[0] if len(images) == 1 else images} | {key: getattr(turn, key) for key in _TURN_KEYS[1:]}
    return {key: value for key, value in record.items() if value} | dict(turn.extra)


def write_dialogues(path: StrPath, dialogues: Iterable[Dialogue]) -> None:
    """Write a dialogue file, with image paths relative to it."""
    file = Path(path)
    records = (
        {
            "format_version": FORMAT_VERSION,
            "id": dialogue.id,
            **({"caption": dialogue.caption} if dialogue.caption else {}),
            "turns": [_turn_record(turn, file.parent) for turn in dialogue.turns],
            **dialogue.extra,
        }
        for dialogue in dialogues
    )
    write_json_lines(file, records)
