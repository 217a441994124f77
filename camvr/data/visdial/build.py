"""Turns a VisDial split into a dialogue file."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from camvr.data.published import BLANK, BuildReport, Picture, find_pictures, write_counted
from camvr.data.records import Dialogue, Turn
from camvr.data.visdial.annotations import Annotations, read_annotations, read_dense
from camvr.errors import InputError
from camvr.files import StrPath, require_new_file

logger = logging.getLogger(__name__)

_IMAGE_NAMES: dict[str | None, tuple[str, ...]] = {
    "train": ("train2014/COCO_train2014_{:012d}.jpg", "val2014/COCO_val2014_{:012d}.jpg"),
    "val": ("VisualDialog_val2018/VisualDialog_val2018_{:012d}.jpg",),
    "test": ("VisualDialog_test2018/VisualDialog_test2018_{:012d}.jpg",),
}
_IMAGE_NAMES[None] = tuple(name for names in _IMAGE_NAMES.values() for name in names)

_COUNTS = ("rounds_with_candidates", "rounds_with_relevance", "unanswered_rounds", "blank_candidates")


def _dialogues(
    source: Annotations,
    pictures: Mapping[str, Path],
    dense: Mapping[tuple[int, int], list[float]],
    candidates: bool,
    counts: Counter[str],
) -> Iterator[Dialogue]:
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
