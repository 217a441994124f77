"""Where a turn says that its subject is, in the first picture in view."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from camvr.data.records import Dialogue, Turn
from camvr.errors import InputError, located

Box = Sequence[float]  # x0, y0, x1 and y1, as shares of the picture

BOX_KEYS = ("box", "boxes")
WHOLE: Box = (0.0, 0.0, 1.0, 1.0)


def _is_box(value: Any) -> bool:
    if not (isinstance(value, list | tuple) and len(value) == 4 and all(type(one) in (int, float) for one in value)):
        return False
    return 0 <= value[0] < value[2] <= 1 and 0 <= value[1] < value[3] <= 1


def _keys(turn: Turn) -> list[str]:
    return [key for key in BOX_KEYS if turn.extra.get(key) not in (None, "")]


def has_boxes(turn: Turn) -> bool:
    return bool(_keys(turn))


def boxes_of(turn: Turn) -> list[Box]:
    """Its `box`, or its `boxes`. With an empty list, the turn asks about something that is not there."""
    key, *others = _keys(turn)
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
