"""Fills ms-swift's `<ref-object>` and `<bbox>` from `objects`, as its default template writes them."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from camvr.data.formats.cells import as_list, flag, unpacked
from camvr.data.formats.fields import tidy_text
from camvr.data.formats.names import folded
from camvr.data.readers.conversations import Draft
from camvr.plumbing.errors import InputError
from camvr.plumbing.images import load_image, open_image, upright_size

REF, BOX = "<ref-object>", "<bbox>"

_TAG = re.compile(f"{REF}|{BOX}")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,8})(\.[0-9]+)?")
_FULL_SCALE = {"real": None, "norm1": 1, "norm_1": 1, "norm_1000": 1000}
_SLACK = 0.02  # of a side: annotators' boxes often overshoot the edge by a few pixels

Locate = Callable[[Any, str], Path | str]  # a record's picture and its place, to its file


class _Box(NamedTuple):
    corners: Any
    kind: Any
    image: Any


def _picture_size(file: Path | str) -> tuple[int, int]:
    try:
        with open_image(file) as image:
            return upright_size(image)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return load_image(file).size  # which names the fault


def _given(record: dict[str, Any]) -> dict[str, Any]:
    return {folded(key): value for key, value in record.items() if value not in (None, "", [])}


def _read_objects(objects: Any, where: str) -> tuple[list[Any], list[_Box]]:
    objects = unpacked(unpacked(objects, where), where, "{}")
    if isinstance(objects, list) and all(isinstance(one, dict) for one in objects):  # as ms-swift 2 wrote them
        each = list(map(_given, objects))
        boxes = [_Box(one["bbox"], one.get("bbox_type"), one.get("image", 0)) for one in each if "bbox" in one]
        return [one["caption"] for one in each if "caption" in one], boxes
    if not isinstance(objects, dict):
        raise InputError(f'{where}: \'objects\' must be {{"ref": [...], "bbox": [...]}}, not {objects!r:.40}.')
    given = _given(objects)
    corners, images = as_list(given.get("bbox")), as_list(given.get("image_id"))
    images = images + [0] * (len(corners) - len(images))
    boxes = [_Box(box, given.get("bbox_type"), image) for box, image in zip(corners, images, strict=False)]
    return as_list(given.get("ref")), boxes


def _number(value: Any) -> Any:
    """A number may be stored as text. Other values pass."""
    return json.loads(value) if isinstance(value, str) and _NUMBER.fullmatch(value) else value


def _pixels(box: _Box, images: list[Any], locate: Locate, where: str) -> tuple[int, int]:
    if (index := _number(box.image)) not in range(len(images)):
        raise InputError(
            f"{where}: a box is in pixels of image {box.image!r:.20}, counted from 0, and there are {len(images)} "
            "images. Mend 'image_id', or add the image."
        )
    file = locate(images[int(index)], where)
    try:
        return _picture_size(file)
    except InputError as error:
        raise InputError(f"{where}: a box in pixels needs its image's size (see --images). {error}") from error


def _box_text(box: _Box, images: list[Any], locate: Locate, where: str) -> str:
    """In thousandths of the picture: `[(x1,y1),(x2,y2)]`, or `[(x,y)]` for a point."""
    numbers, kind = list(map(_number, as_list(box.corners))), str(box.kind or "real").strip().lower()
    if numbers and all(isinstance(inner, list) for inner in numbers):  # several boxes of one object
        return "".join(_box_text(box._replace(corners=inner), images, locate, where) for inner in numbers)
    if len(numbers) not in (2, 4) or not all(type(number) in (int, float) for number in numbers):
        raise InputError(f"{where}: each of 'bbox' must be [x1, y1, x2, y2] or [x, y], not {box.corners!r:.40}.")
    if kind not in _FULL_SCALE:
        raise InputError(f"{where}: 'bbox_type' must be 'real' or 'norm1', not {box.kind!r:.40}.")
    if numbers[0] > numbers[-2] or numbers[1] > numbers[-1]:
        raise InputError(f"{where}: the box {numbers} ends before it starts. Give two corners, not a width and height.")
    if kind == "real" and max(numbers) <= 1 and any(0 < number < 1 for number in numbers):
        raise InputError(
            f"{where}: the box {numbers} lies within one pixel. For fractions, set 'bbox_type' to 'norm1'."
        )
    scale = _FULL_SCALE[kind]
    sides = (scale, scale) if scale else _pixels(box, images, locate, where)
    pairs = list(zip(numbers, sides * 2, strict=False))
    if not all(-_SLACK * side <= number <= (1 + _SLACK) * side for number, side in pairs):
        raise InputError(
            f"{where}: the box {numbers!s:.60} lies outside {sides[0]} x {sides[1]}. Check 'bbox_type' and 'image_id'."
        )
    marks = [min(max(round(number / side * 1000), 0), 1000) for number, side in pairs]
    return "[" + ",".join(f"({x},{y})" for x, y in zip(marks[::2], marks[1::2], strict=True)) + "]"


def _fill(owner: dict[str, Any], turns: list[dict[str, Any]], images: list[Any], locate: Locate, where: str) -> None:
    """The tags of `turns`, from the objects of `owner`. Tags without objects are text, and the reverse an own key."""
    key = next((key for key, value in owner.items() if value and folded(key) == "objects"), None)
    if key is None:
        return
    texts = [text for turn in turns for text in (turn["question"], *(turn.get("answers") or ()))]
    tags = [tag for text in texts if isinstance(text, str) for tag in _TAG.findall(text)]
    if not tags:
        return
    refs, boxes = _read_objects(owner.pop(key), where)
    if not refs and not boxes:
        return
    for tag, name, count in ((REF, "ref", len(refs)), (BOX, "bbox", len(boxes))):
        if tag in tags and tags.count(tag) != count:
            raise InputError(f"{where}: has {tags.count(tag)} {tag} and {count} in 'objects.{name}'. Make them agree.")
    meant = {
        REF: (tidy_text(ref, f"{where}: each of 'ref'") for ref in refs),
        BOX: (_box_text(box, images, locate, where) for box in boxes),
    }

    def filled(text: Any) -> Any:
        return _TAG.sub(lambda tag: next(meant[tag[0]]), text) if isinstance(text, str) else text

    for turn in turns:
        turn["question"] = filled(turn["question"])
        turn["answers"] = list(map(filled, turn.get("answers") or ())) or None


def ground(draft: Draft, locate: Locate) -> None:
    """A conversation has one `objects`, and a row for each turn has its own."""
    if draft.record is None or draft.problems:
        return
    turns = draft.record["turns"]
    in_view: list[Any] = []
    try:
        _fill(draft.record, turns, [image for turn in turns for image in turn["image"] or ()], locate, draft.where)
        for turn, where in zip(turns, draft.turn_places, strict=False):
            shown = turn["image"] or in_view
            _fill(turn, [turn], shown, locate, where)
            in_view = in_view if flag(turn.get("probe")) else shown
    except InputError as error:
        draft.problems.append(str(error))
