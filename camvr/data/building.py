"""Finds the pictures that annotations name, writes the dialogues, and reports what was written."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from camvr.data.formats.dialogues import Dialogue, write_dialogues
from camvr.plumbing.errors import InputError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class BuildReport:
    dialogues: int
    turns: int
    images: int
    counts: Mapping[str, int]  # the data set's own
    skipped: Sequence[str]  # the ids of the records whose picture is missing


class Picture(NamedTuple):
    image_id: int
    names: Sequence[str]  # its possible paths in the published layout, with {:012d} for the id

    def places(self, images: Path) -> Iterator[Path]:
        names = [name.format(self.image_id) for name in self.names]
        yield from (images / name for name in names)
        yield from (images / name for name in dict.fromkeys(name.rpartition("/")[2] for name in names))


def find_pictures(images: Path, wanted: Mapping[str, Picture], skip_missing: bool) -> tuple[dict[str, Path], list[str]]:
    """For records' ids and their pictures: the paths that were found, and the ids that have none.

    No picture is opened here. `camvr data check` decodes them.
    """
    if not images.is_dir():
        raise InputError(f"{images}: is not a folder. Give --images the folder that the pictures were unpacked in.")
    found, missing = {}, []
    for record, picture in tqdm(wanted.items(), desc="Finding images", unit="image", delay=2):
        if path := next((place for place in picture.places(images) if place.is_file()), None):
            found[record] = path
        else:
            missing.append(record)
    if missing and not (skip_missing and found):
        absent, needed = ({wanted[record].image_id for record in records} for records in (missing, wanted))
        first = wanted[missing[0]]
        tried = ", ".join(place.relative_to(images).as_posix() for place in first.places(images))
        raise InputError(
            f"{images}: lacks {len(absent)} of {len(needed)} images. The first is image {first.image_id}, looked for "
            f"there as {tried}. Point --images at the pictures"
            + (", or pass --skip_missing to leave their dialogues out." if found else ".")
        )
    if missing:
        logger.warning(
            "Skipping %d of %d records for want of an image: %s", len(missing), len(wanted), " ".join(missing)
        )
    return found, missing


def write_counted(
    out: Path, dialogues: Iterable[Dialogue], total: int, counts: Counter[str], skipped: Sequence[str]
) -> BuildReport:
    """`counts` is read last, so `dialogues` may add to it as they are made."""
    lengths, images = [], set()

    def counted() -> Iterator[Dialogue]:
        for dialogue in tqdm(dialogues, desc="Writing", unit="dialogue", total=total, delay=2):
            lengths.append(len(dialogue.turns))
            images.update(dialogue.image_paths())
            yield dialogue

    write_dialogues(out, counted())
    return BuildReport(len(lengths), sum(lengths), len(images), dict(counts), skipped)
