"""Reads VisDial's dialogue files and dense annotations, and checks every index in them."""

from array import array
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from camvr.data.fields import Fields, tidy_text
from camvr.data.published import read_records, whole_number
from camvr.data.visdial.large_json import read_large_json
from camvr.errors import InputError

_ROUND_KEYS = ("question", "answer", "answer_options", "gt_index", "round_id")


class Round(NamedTuple):
    question: int  # these three index the pools
    answer: int | None
    options: Sequence[int]
    gt_index: int | None  # indexes `options`


class Dialog(NamedTuple):
    image_id: int
    caption: str | None
    rounds: Sequence[Round]


class Annotations(NamedTuple):
    split: str | None  # "train", "val" or "test", if the file says
    questions: Sequence[str]
    answers: Sequence[str]
    dialogs: Sequence[Dialog]


def _index(value: Any, size: int, what: str, pool: str) -> int:
    if (index := whole_number(value, what)) >= size:
        raise InputError(f"{what} is {index}, but there are only {size} {pool}. Mend it, or download the file again.")
    return index


def _options(fields: Fields, answers: int) -> Sequence[int]:
    options = fields.values.get("answer_options", [])
    if isinstance(options, array) and np.frombuffer(options, options.typecode).max(initial=0) < answers:
        return options
    if not isinstance(options, list | array):
        raise fields.error(f"'answer_options' must be a list of numbers, not {options!r:.40}.")
    return [_index(option, answers, f"{fields.where}: one of 'answer_options'", "answers") for option in options]


def _parse_round(record: Any, questions: int, answers: int, may_be_open: bool, where: str) -> Round:
    fields = Fields(record, _ROUND_KEYS, where)
    question = _index(fields.values.get("question"), questions, f"{where}: 'question'", "questions")
    options = _options(fields, answers)
    if may_be_open and "answer" not in fields.values and "gt_index" not in fields.values:
        return Round(question, None, options, None)
    answer = _index(fields.values.get("answer"), answers, f"{where}: 'answer'", "answers")
    if not options:
        return Round(question, answer, options, None)
    gt_index = _index(fields.values.get("gt_index"), len(options), f"{where}: 'gt_index'", "options")
    if options[gt_index] != answer:
        raise fields.error(
            f"'gt_index' {gt_index} points to answer {options[gt_index]}, but 'answer' is {answer}. It counts from 0."
        )
    return Round(question, answer, options, gt_index)


def _parse_dialog(record: Any, questions: int, answers: int, split: str | None, where: str) -> Dialog:
    fields = Fields(record, ("image_id", "caption", "dialog"), where)
    image_id = whole_number(fields.values.get("image_id"), f"{where}: 'image_id'")
    where = f"{where} (image {image_id})"
    if not (records := fields.items("dialog")):
        raise InputError(f"{where}: 'dialog' is missing or empty. A dialogue needs at least one round.")
    open_round = None if split in ("train", "val") else len(records)
    rounds = [
        _parse_round(entry, questions, answers, number == open_round, f"{where}, round {number}")
        for number, entry in enumerate(records, start=1)
    ]
    return Dialog(image_id, fields.optional_text("caption"), rounds)


def _read_packed(path: Path) -> Any:
    with tqdm(desc="Reading", unit="dialogue", delay=2) as progress:

        def pack(record: dict[str, Any]) -> dict[str, Any]:
            # Train has 123 million options: 4 bytes each in an array, and 40 in a list.
            if isinstance(options := record.get("answer_options"), list):
                with suppress(TypeError, OverflowError):  # left for `_options`, which knows the place
                    record["answer_options"] = array("I", options)
            elif "dialog" in record:
                progress.update()
            return record

        return read_large_json(path, pack)


def read_annotations(path: Path) -> Annotations:
    top = _read_packed(path)
    data = top.get("data") if isinstance(top, dict) else None
    for key in ("questions", "answers", "dialogs"):
        if not isinstance(data, dict) or not isinstance(data.get(key), list) or not data[key]:
            raise InputError(
                f"{path}: is not a VisDial dialogue file: it has no data.{key}. Give --annotations a file such as "
                "visdial_1.0_val.json. Dense annotations go to --dense."
            )
    data = top["data"]
    questions, answers = (
        [tidy_text(text, f"{path}: data.{pool}[{index}]") for index, text in enumerate(data[pool])]
        for pool in ("questions", "answers")
    )
    split = next((name for name in ("train", "val", "test") if str(top.get("split")).lower().startswith(name)), None)
    dialogs: dict[int, Dialog] = {}
    for number, record in enumerate(tqdm(data["dialogs"], desc="Checking", unit="dialogue", delay=2), start=1):
        dialog = _parse_dialog(record, len(questions), len(answers), split, f"{path}: dialogue {number}")
        if dialogs.setdefault(dialog.image_id, dialog) is not dialog:
            raise InputError(f"{path}: dialogue {number} is the second about image {dialog.image_id}. Keep one.")
    return Annotations(split, questions, answers, list(dialogs.values()))


def _relevance(fields: Fields) -> list[float]:
    values = fields.items("gt_relevance") or fields.items("relevance")
    with suppress(ValueError):
        numbers = [float(str(value)) for value in values]
        if numbers and all(0 <= number <= 1 for number in numbers):
            return numbers
    raise fields.error(
        f"'gt_relevance' must be a list of numbers from 0 to 1, not {values!r:.40}. "
        "Give --dense a file such as visdial_1.0_val_dense_annotations.json."
    )


def read_dense(path: Path, annotations: Annotations) -> dict[tuple[int, int], list[float]]:
    """The options' relevance, by image id and round (from 1). It may cover more images than `annotations` does."""
    rounds_of = {dialog.image_id: dialog.rounds for dialog in annotations.dialogs}
    dense: dict[tuple[int, int], list[float]] = {}
    for fields in read_records(path, ("image_id", "round_id", "gt_relevance", "relevance")):
        relevance = _relevance(fields)
        image_id, round_id = (
            whole_number(fields.values.get(key), f"{fields.where}: '{key}'") for key in ("image_id", "round_id")
        )
        if dense.setdefault((image_id, round_id), relevance) is not relevance:
            raise fields.error(f"is the second for round {round_id} of image {image_id}. Keep one.")
        if (rounds := rounds_of.get(image_id)) is None:
            continue
        if not 1 <= round_id <= len(rounds):
            raise fields.error(f"'round_id' is {round_id}, but image {image_id} has rounds 1 to {len(rounds)}.")
        if len(relevance) != (options := len(rounds[round_id - 1].options)):
            raise fields.error(
                f"has {len(relevance)} values for the {options} options of image {image_id}, round {round_id}. "
                "Give --dense the file that goes with these annotations."
            )
    if not any(image_id in rounds_of for image_id, _ in dense):
        problem = "covers none of these dialogues" if dense else "holds no records"
        raise InputError(f"{path}: {problem}. Give --dense the file of the same split.")
    return dense
