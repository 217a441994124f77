"""Writes a file of any shape as a dialogue file."""

import logging
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from camvr.data.formats.dialogues import Dialogue, write_dialogues
from camvr.data.readers.check import check_dialogues
from camvr.data.readers.image_store import on_disk
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, require_new_file, require_unused

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Conversion:
    shapes: dict[str, int]
    dialogues: int
    turns: int
    skipped: list[str]  # the place of each dialogue that was left out
    problems: list[str]  # why
    missing_images: int
    urls: int  # left as they were


def _moved(dialogue: Dialogue, old: Path, new: Path) -> Dialogue:
    def move(image: Any) -> Any:
        return new / image.relative_to(old) if isinstance(image, Path) and image.is_relative_to(old) else image

    return replace(dialogue, turns=[replace(turn, images=list(map(move, turn.images))) for turn in dialogue.turns])


def convert_dialogues(
    path: StrPath,
    out: StrPath,
    *,
    images: StrPath | None = None,
    fetch_urls: bool = False,
    skip_bad: bool = False,
    rename_duplicates: bool = False,
) -> Conversion:
    """Embedded and fetched pictures go to a folder beside `out`. The others stay where they are, and need not be on
    this machine, unless `skip_bad` asks for a file in which every one is sound."""
    file = Path(out).expanduser()
    require_new_file(file)
    if file.suffix.lower() in (".csv", ".tsv", ".parquet"):
        raise InputError(f"{file}: the output is JSON Lines. Give --out a name that ends in .jsonl.")
    folder = file.with_name(f"{file.stem}_images")
    require_unused(folder, "--out")
    partial = folder.with_name(f".{folder.name}.partial")
    try:
        reading: dict[str, Any] = {"images": images, "fetch_urls": fetch_urls, "rename_duplicates": rename_duplicates}
        result = check_dialogues(path, **reading, decode_images=skip_bad, keep_images_in=partial)
        dialogues = result.accept(skip_bad=skip_bad)
        every = dict.fromkeys(image for dialogue in dialogues for image in dialogue.image_paths())
        urls = [image for image in every if isinstance(image, str)]
        missing = [image for image in every if isinstance(image, Path) and not on_disk(image)]
        if partial.exists():
            dialogues = [_moved(dialogue, partial, folder) for dialogue in dialogues]
            partial.replace(folder)
        write_dialogues(file, dialogues)
    finally:
        if not fetch_urls:  # downloads are kept for the next attempt
            shutil.rmtree(partial, ignore_errors=True)
    if missing:
        logger.warning("Images not found: %d, such as %s. --images says where they are.", len(missing), missing[0])
    if urls:
        logger.warning("Images left as URLs: %d, such as %s. --fetch_urls downloads them.", len(urls), urls[0])
    if unused := result.unused_keys():
        logger.info("Kept, and not shown to a model: %s", ", ".join(unused[:20]))
    if unanswered := sum(not turn.answers for dialogue in dialogues for turn in dialogue.turns):
        logger.warning("Turns without an answer, which are neither trained on nor scored: %d", unanswered)
    turns = sum(len(dialogue.turns) for dialogue in dialogues)
    return Conversion(result.shapes, len(dialogues), turns, result.skipped, result.problems, len(missing), len(urls))
