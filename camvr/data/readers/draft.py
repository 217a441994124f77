"""A record on its way from any shape to camvr's own."""

import ast
import re
from dataclasses import dataclass, field
from typing import Any

from camvr.data.json_records import parse_json
from camvr.errors import InputError

IMAGE_TAG = "<image>"

_PYTHON_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\}|\d)(\s+(?=['"{\d]))?""")


@dataclass
class Draft:
    where: str
    shape: str
    record: dict[str, Any] | None = None  # as a line of a dialogue file
    problems: list[str] = field(default_factory=list)
    turn_places: list[str] = field(default_factory=list)  # where each turn is, if not at `where`

    def complain(self, message: str, where: str | None = None) -> None:
        self.problems.append(f"{where or self.where}: {message}")


def join_around_tags(pieces: list[str]) -> str:
    """The text between image tags, with one space or line break where each tag stood."""
    joined, gap = [], ""
    for index, piece in enumerate(pieces):
        start = piece.lstrip() if index else piece
        words = start.rstrip() if index + 1 < len(pieces) else start
        gap += piece[: len(piece) - len(start)]
        if words:
            joined += ["\n" if "\n" in gap else " ", words]
            gap = start[len(words) :]
    return "".join(joined[1:])


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def unpacked(value: Any, where: str) -> Any:
    """A list that a table or a data frame stored as text, as JSON, Python or NumPy spells it. Other values pass."""
    if not (isinstance(value, str) and value.startswith("[") and value.endswith("]")):
        return value
    try:
        return parse_json(value, where)
    except InputError:
        try:
            # NumPy writes no commas, and Python would join the neighbouring texts.
            return ast.literal_eval(_PYTHON_ITEM.sub(lambda item: item[1] + "," * bool(item[2]), value))
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return value


def caption_of(known: dict[str, Any]) -> Any:
    """A system prompt is context before the first turn, which is what a caption is."""
    given = [known[key] for key in ("system", "caption") if known.get(key)]
    return "\n".join(given) if all(isinstance(text, str) for text in given) else given[0]
