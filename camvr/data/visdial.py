"""Builds dialogues from VisDial v1.0 (Das et al., 2017)."""

import json
import logging
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from camvr.data.building import BuildReport, Picture, find_pictures, write_counted
from camvr.data.formats.annotations import BLANK, read_records, whole_number
from camvr.data.formats.dialogues import Dialogue, Turn
from camvr.data.formats.fields import Fields, tidy_text
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, open_text, require_decoded, require_new_file, without_repeats

_CHUNK = 2**20  # characters
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")

_ROUND_KEYS = ("question", "answer", "answer_options", "gt_index", "round_id")

_IMAGE_NAMES: dict[str | None, tuple[str, ...]] = {
    "train": ("train2014/COCO_train2014_{:012d}.jpg", "val2014/COCO_val2014_{:012d}.jpg"),
    "val": ("VisualDialog_val2018/VisualDialog_val2018_{:012d}.jpg",),
    "test": ("VisualDialog_test2018/VisualDialog_test2018_{:012d}.jpg",),
}
_IMAGE_NAMES[None] = tuple(name for names in _IMAGE_NAMES.values() for name in names)

_COUNTS = ("rounds_with_candidates", "rounds_with_relevance", "unanswered_rounds", "blank_candidates")

logger = logging.getLogger(__name__)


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


def _checked_index(value: Any, size: int, what: str, pool: str) -> int:
    if (index := whole_number(value, what)) >= size:
        raise InputError(f"{what} is {index}, but there are only {size} {pool}. Mend it, or download the file again.")
    return index


def _options(fields: Fields, answers: int) -> Sequence[int]:
    options = fields.values.get("answer_options", [])
    if isinstance(options, array) and np.frombuffer(options, options.typecode).max(initial=0) < answers:
        return options
    if not isinstance(options, list | array):
        raise fields.error(f"'answer_options' must be a list of numbers, not {options!r:.40}.")
    return [
        _checked_index(option, answers, f"{fields.where}: one of 'answer_options'", "answers") for option in options
    ]


def _parse_round(record: Any, questions: int, answers: int, may_be_open: bool, where: str) -> Round:
    fields = Fields(record, _ROUND_KEYS, where)
    question = _checked_index(fields.values.get("question"), questions, f"{where}: 'question'", "questions")
    options = _options(fields, answers)
    if may_be_open and "answer" not in fields.values and "gt_index" not in fields.values:
        return Round(question, None, options, None)
    answer = _checked_index(fields.values.get("answer"), answers, f"{where}: 'answer'", "answers")
    if not options:
        return Round(question, answer, options, None)
    gt_index = _checked_index(fields.values.get("gt_index"), len(options), f"{where}: 'gt_index'", "options")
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
    # Test's last round is the one to be answered, and the only one there with candidates.
    open_round = None if split in ("train", "val") else len(records)
    rounds = [
        _parse_round(entry, questions, answers, number == open_round, f"{where}, round {number}")
        for number, entry in enumerate(records, start=1)
    ]
    return Dialog(image_id, fields.optional_text("caption"), rounds)


def _read_ascii(path: Path) -> str:
    """The same JSON in ASCII. One curly quote would double the memory that Python needs for the whole text."""
    chunks, line = [], 1
    with open_text(path) as file:
        while chunk := require_decoded(file.read(_CHUNK), path, line):
            line += chunk.count("\n")
            chunks.append(chunk if chunk.isascii() else _NOT_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], chunk))
    return "".join(chunks)


def _read_large_json(path: Path, shrink: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """Parses a gigabyte in about twice that much memory. `shrink` replaces each object as soon as it is parsed."""
    text = _read_ascii(path)
    if not text or text.isspace():
        raise InputError(f"{path}: is empty. Download it again.")
    try:
        return json.loads(text, object_pairs_hook=lambda pairs: shrink(without_repeats(pairs)))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}:{error.lineno}: is not one whole JSON value ({error.msg}). Mend it, or download it again."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON ({error}). Mend it, or download it again.") from error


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

        return _read_large_json(path, pack)


def read_annotations(path: Path) -> Annotations:
    """A split's dialogue file, with every index in it checked."""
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


def _dialogues(
    source: Annotations,
    pictures: Mapping[str, Path],
    dense: Mapping[tuple[int, int], list[float]],
    candidates: bool,
    counts: Counter[str],
) -> Iterator[Dialogue]:
    """The candidates keep their published order and their repeats, since `gt_index` and submissions count on it."""
    questions = [text if text.endswith("?") else f"{text}?" for text in source.questions]
    choices = np.array([text or BLANK for text in source.answers], dtype=object)  # gathers quicker than a list
    blanks = {index for index, text in enumerate(source.answers) if not text}
    for dialog in source.dialogs:
        if (picture := pictures.get(str(dialog.image_id))) is None:
            continue
        turns = []
        for round_id, entry in enumerate(dialog.rounds, start=1):
            answer = "" if entry.answer is None else source.answers[entry.answer]
            options = entry.options if candidates else ()
            extra: dict[str, Any] = {"round_id": round_id}
            if options and entry.gt_index is not None:
                extra["gt_index"] = entry.gt_index
            if relevance := dense.get((dialog.image_id, round_id)):
                extra["relevance"] = relevance
            counts["rounds_with_candidates"] += bool(options)
            counts["rounds_with_relevance"] += bool(relevance)
            counts["unanswered_rounds"] += not answer
            counts["blank_candidates"] += sum(map(blanks.__contains__, options)) if blanks else 0
            turns.append(
                Turn(
                    question=questions[entry.question],
                    answers=[answer] if answer else [],
                    images=[picture] if round_id == 1 else [],
                    choices=choices.take(options).tolist() if options else [],
                    extra=extra,
                )
            )
        yield Dialogue(str(dialog.image_id), turns, dialog.caption, {"image_id": dialog.image_id})


def build_visdial(
    annotations: StrPath,
    images: StrPath,
    out: StrPath,
    *,
    dense: StrPath | None = None,
    candidates: bool | None = None,
    skip_missing: bool = False,
) -> BuildReport:
    """Write a split to the new file `out`. By default, candidates are kept unless it is train and has no `dense`."""
    if dense is not None and candidates is False:
        raise InputError("--dense rates the candidates, which --no-candidates leaves out. Drop one of the two.")
    require_new_file(Path(out))
    source = read_annotations(Path(annotations))
    relevance = {} if dense is None else read_dense(Path(dense), source)
    wanted = {str(dialog.image_id): Picture(dialog.image_id, _IMAGE_NAMES[source.split]) for dialog in source.dialogs}
    pictures, skipped = find_pictures(Path(images), wanted, skip_missing)
    if candidates is None:
        candidates = source.split != "train" or dense is not None
    logger.info(
        "Candidates are kept (--no-candidates leaves them out)."
        if candidates
        else "Candidates are left out (--candidates keeps them)."
    )
    counts = Counter(dict.fromkeys(_COUNTS, 0))
    counts["unused_dense_records"] = sum(str(image_id) not in pictures for image_id, _ in relevance)
    dialogues = _dialogues(source, pictures, relevance, candidates, counts)
    return write_counted(Path(out), dialogues, len(pictures), counts, skipped)
