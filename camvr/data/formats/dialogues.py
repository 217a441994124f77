"""A dialogue and its turns, as every reader and builder gives them, and their file: JSON Lines, one dialogue a line."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from camvr.data.formats.cells import flag, image_items
from camvr.data.formats.fields import Fields, id_text
from camvr.plumbing.errors import InputError, check_format_version, located
from camvr.plumbing.files import StrPath, write_json_lines
from camvr.plumbing.images import is_url

FORMAT_VERSION = 2  # which added `system` and `probe`
ALONE = "alone"  # the value of `distill` with which the backbone does not get the earlier turns

Box = Sequence[float]  # x0, y0, x1 and y1, as shares of the picture

BOX_KEYS = ("box", "boxes")
WHOLE: Box = (0.0, 0.0, 1.0, 1.0)

_DIALOGUE_KEYS = ("format_version", "id", "caption", "turns")
_TURN_KEYS = ("image", "question", "answers", "choices", "depends_on", "kind", "instruction_id")


@dataclass(frozen=True)
class Turn:
    question: str
    answers: Sequence[str] = ()  # the first is the training target; all are references
    images: Sequence[Any] = ()  # paths, or in Python any image; in view until a later turn brings others
    choices: Sequence[str] = ()  # for scoring only
    depends_on: Sequence[int] = ()  # earlier turns, counted from 1
    kind: str | None = None
    instruction_id: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)  # the user's own keys
    probe: bool = False  # it is asked, and then no later turn sees it or its answer

    @property
    def target(self) -> str:
        return self.answers[0] if self.answers else ""


@dataclass(frozen=True)
class Dialogue:
    id: str
    turns: Sequence[Turn]
    caption: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    system: str | None = None  # the system prompt of every turn

    def user_text(self, index: int) -> str:
        """What the model is told at `turns[index]`: the question, after the caption on the first turn."""
        question = self.turns[index].question
        return f"{self.caption}\n{question}" if self.caption and index == 0 else question

    def earlier(self, index: int) -> list[int]:
        """The places of the turns that `turns[index]` can know of: all before it but the probes."""
        return [place for place in range(index) if not self.turns[place].probe]

    def threads(self) -> list[list[int]]:
        """The places of the dialogue without its probes, and then of each probe after the turns that it can know of."""
        probes = [[*self.earlier(index), index] for index, turn in enumerate(self.turns) if turn.probe]
        return [places for places in (self.earlier(len(self.turns)), *probes) if places]

    def only(self, places: Sequence[int]) -> "Dialogue":
        """One of its `threads`, as a dialogue with no probes."""
        numbers = {place + 1: number for number, place in enumerate(places, start=1)}
        turns = (self.turns[place] for place in places)
        kept = [replace(turn, probe=False, depends_on=[numbers[old] for old in turn.depends_on]) for turn in turns]
        return replace(self, turns=kept)

    def image_paths(self) -> list[Path]:
        return [path for turn in self.turns for path in turn.images]


def knows_probes(record: dict[str, Any]) -> bool:
    """In a dialogue that says it is of version 1, `probe` is one of the user's own keys."""
    return not any(key.strip().lower() == "format_version" and id_text(value) == "1" for key, value in record.items())


def _probe_keys(extra: Mapping[str, Any]) -> list[str]:
    """With a value that is neither yes nor no, the key is the user's own in any version."""
    return [key for key, value in extra.items() if key.strip().lower() == "probe" and flag(value) is not None]


def parse_turn(record: Any, number: int, locate: Callable[[Any], Any], where: str, *, has_probes: bool) -> Turn:
    fields = Fields(record, _TURN_KEYS, where)
    marks = [flag(fields.extra.pop(key)) for key in _probe_keys(fields.extra)] if has_probes else []
    return Turn(
        # First, so that they are checked even if the rest is not sound.
        images=tuple(map(locate, image_items(fields.values.get("image"), where))),
        question=fields.text("question"),
        answers=fields.texts("answers", may_be_box=True),
        choices=fields.texts("choices"),
        depends_on=fields.earlier_turns("depends_on", number),
        kind=fields.optional_text("kind"),
        instruction_id=fields.optional_text("instruction_id"),
        extra=fields.extra,
        probe=any(marks),
    )


def parse_dialogue(record: Any, where: str) -> Dialogue:
    """All but the turns."""
    fields = Fields(record, _DIALOGUE_KEYS, where, rare=["system"])
    check_format_version(fields.values.get("format_version", 1), FORMAT_VERSION, where)
    if not fields.items("turns"):
        raise fields.error("'turns' is missing or empty. A dialogue needs at least one turn.")
    return Dialogue(fields.id("id"), (), fields.optional_text("caption"), fields.extra, fields.optional_text("system"))


def check_probes(dialogue: Dialogue, where: str) -> None:
    turns = dialogue.turns
    if dialogue.caption and len(turns) > 1 and turns[0].probe:
        raise InputError(
            f"{where}: turn 1 is a probe, so the caption, which is said on turn 1, would be lost to the later turns. "
            "Start with an ordinary turn, or make the caption the 'system' prompt."
        )
    probes = {number for number, turn in enumerate(turns, start=1) if turn.probe}
    for number, turn in enumerate(turns, start=1):
        if named := probes.intersection(turn.depends_on):
            raise InputError(
                f"{where}, turn {number}: 'depends_on' names turn {min(named)}, a probe, which no later turn sees. "
                "Take it out, or make that turn an ordinary one."
            )


def _image_namer(folder: Path) -> Callable[[Any], str]:
    @cache
    def route(parent: Path) -> Path:
        plain = Path(os.path.relpath(parent, folder))
        # Through a symbolic link, ".." leads elsewhere than it reads.
        is_right = (folder / plain).resolve() == parent.resolve()
        return plain if is_right else Path(os.path.relpath(parent.resolve(), folder.resolve()))

    return lambda image: image if is_url(image) else (route(Path(image).parent) / Path(image).name).as_posix()


def _turn_record(turn: Turn, name: Callable[[Any], str]) -> dict[str, Any]:
    images = list(map(name, turn.images))
    is_lone = len(images) == 1 and image_items(images[0], "") == images
    record = {"image": images[0] if is_lone else images} | {
        key: getattr(turn, key) for key in (*_TURN_KEYS[1:], "probe")
    }
    return {key: value for key, value in record.items() if value} | dict(turn.extra)


def _version(dialogue: Dialogue, where: str) -> int:
    """The lowest that holds the dialogue, so that older releases read all they can."""
    has_own_key = any(_probe_keys(turn.extra) or (turn.probe and "probe" in turn.extra) for turn in dialogue.turns)
    if not any(turn.probe for turn in dialogue.turns):
        return FORMAT_VERSION if dialogue.system and not has_own_key else 1  # only version 1 keeps that key apart
    if has_own_key:
        raise InputError(f"{where}: has probes, and also a key of its own named 'probe'. Rename that key.")
    check_probes(dialogue, where)
    return FORMAT_VERSION


def write_dialogues(path: StrPath, dialogues: Iterable[Dialogue]) -> None:
    """Write a dialogue file, with image paths relative to it."""
    file = Path(path)
    name = _image_namer(file.parent)
    records = (
        {
            "format_version": _version(dialogue, f"The dialogue '{dialogue.id}'"),
            "id": dialogue.id,
            **({"system": dialogue.system} if dialogue.system else {}),
            **({"caption": dialogue.caption} if dialogue.caption else {}),
            "turns": [_turn_record(turn, name) for turn in dialogue.turns],
            **dialogue.extra,
        }
        for dialogue in dialogues
    )
    write_json_lines(file, records)


def _is_box(value: Any) -> bool:
    if not (isinstance(value, list | tuple) and len(value) == 4 and all(type(one) in (int, float) for one in value)):
        return False
    return 0 <= value[0] < value[2] <= 1 and 0 <= value[1] < value[3] <= 1


def _box_keys(turn: Turn) -> list[str]:
    return [key for key in BOX_KEYS if turn.extra.get(key) not in (None, "")]


def has_boxes(turn: Turn) -> bool:
    return bool(_box_keys(turn))


def boxes_of(turn: Turn) -> list[Box]:
    """Where its subject is in the first picture in view. With an empty list, that subject is not there."""
    key, *others = _box_keys(turn)
    if others:
        raise InputError("has both 'box' and 'boxes'. Put them all in 'boxes'.")
    value = turn.extra[key]
    with suppress(TypeError, ValueError):
        value = json.loads(value)  # a table's cell
    boxes = [value] if key == "box" else value
    if not (isinstance(boxes, list | tuple) and all(map(_is_box, boxes))):
        raise InputError(
            f"'{key}' is {value!r:.60}, and must be {'a list of ' * (key == 'boxes')}[x0, y0, x1, y1] as shares of the "
            "picture, from 0 to 1, with x0 below x1 and y0 below y1. Divide pixels by the width and the height. "
            "If the key is your own, rename it."
        )
    return list(boxes)


def check_boxes(dialogue: Dialogue) -> None:
    has_picture = False
    for number, turn in enumerate(dialogue.turns, start=1):
        if has_boxes(turn):
            with located(f"dialogue '{dialogue.id}', turn {number}"):
                boxes_of(turn)
                if not (has_picture or turn.images):
                    raise InputError("has a box, and no picture is in view. Add the picture, or remove the box.")
        has_picture |= bool(turn.images) and not turn.probe
