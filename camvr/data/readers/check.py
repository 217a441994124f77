"""Finds everything that is wrong with a file of dialogues and with its images, in one pass."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from camvr.data.formats.cells import as_list
from camvr.data.formats.dialogues import Dialogue, check_boxes
from camvr.data.readers.conversations import IMAGE_TAG
from camvr.data.readers.image_store import ImageStore, download_image, on_disk
from camvr.data.readers.scan import Entry, scan_dialogues
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath
from camvr.plumbing.images import load_image
from camvr.plumbing.parallel import map_in_threads

Faults = dict[str, str]  # by image

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CheckResult:
    path: Path
    dialogues: list[Dialogue]  # the records that could be read
    images: int
    problems: list[str]
    sound: list[Dialogue]  # those whose images are sound too
    skipped: list[str]  # the place of each of the others
    shapes: dict[str, int]
    is_whole: bool  # whether the file could be read to its end

    def turn_histogram(self) -> dict[int, int]:
        """How many dialogues have each number of turns."""
        return dict(sorted(Counter(len(dialogue.turns) for dialogue in self.dialogues).items()))

    def system_prompts(self) -> int:
        """How many dialogues have one."""
        return sum(bool(dialogue.system) for dialogue in self.dialogues)

    def probes(self) -> int:
        return sum(turn.probe for dialogue in self.dialogues for turn in dialogue.turns)

    def unused_keys(self) -> list[str]:
        """Those that are kept, and that no model reads."""
        return list(dict.fromkeys(key for extra in _extras(self.dialogues) for key in extra))

    def box_faults(self) -> list[str]:
        """The first of each dialogue. Only a run that trains a focus refuses them."""
        faults = []
        for dialogue in self.dialogues:
            try:
                check_boxes(dialogue)
            except InputError as error:
                faults.append(f"{self.path}: {error}")
        return faults

    def accept(self, *, skip_bad: bool = False) -> list[Dialogue]:
        """The dialogues, or an error with the first problem. With `skip_bad`, the sound ones, and a log of the rest."""
        if self.problems and not (skip_bad and self.is_whole and self.sound):
            others = len(self.problems) - 1
            hint = f" (`camvr data check {self.path}` lists {others} more.)" if others else ""
            raise InputError(self.problems[-1] if skip_bad and not self.is_whole else self.problems[0] + hint)
        for problem in self.problems:
            logger.warning("Skipped: %s", problem)
        if self.skipped:
            total = len(self.sound) + len(self.skipped)
            logger.warning("Skipped %d of the %d dialogues of %s", len(self.skipped), total, self.path)
        return self.sound


def _extras(dialogues: Sequence[Dialogue]) -> Iterator[Mapping[str, Any]]:
    for dialogue in dialogues:
        yield dialogue.extra
        yield from (turn.extra for turn in dialogue.turns)


def _overlooked_images(path: Path, dialogues: Sequence[Dialogue]) -> list[Entry]:
    """For a file without images, which would otherwise train on its text alone."""
    pairs = (pair for extra in _extras(dialogues) for pair in extra.items())
    for key, value in ((key, item) for key, held in pairs for item in as_list(held)):
        if isinstance(value, str) and value.lower().endswith((".jpg", ".jpeg", ".png", ".webp")):
            problem = f"{path}: has no images, but '{key}' holds {value!r:.60}. Rename it to 'image', or remove it."
            return [Entry(str(path), "", None, [problem], is_fatal=True)]
    return []


def _point_out_lone_tags(entries: Sequence[Entry]) -> None:
    """They are text, but a record that has lost its picture looks the same."""
    unseen = ((entry.where, entry.dialogue) for entry in entries if entry.dialogue and not entry.images)
    if places := [where for where, dialogue in unseen if any(IMAGE_TAG in turn.question for turn in dialogue.turns)]:
        logger.warning("Dialogues with no picture, whose %s is text: %d, such as %s", IMAGE_TAG, len(places), places[0])


def _faults(task: Callable[[Any], object], images: Sequence[Any], title: str) -> Faults:
    def fault(image: Any) -> str | None:
        try:
            task(image)
        except InputError as error:
            return str(error)
        return None

    outcomes = map_in_threads(fault, images, title, "image")
    return {str(image): outcome for outcome, image in zip(outcomes, images, strict=True) if outcome}


def _with_downloads(dialogue: Dialogue, store: ImageStore) -> Dialogue:
    def local(images: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(store.download_path(image) if isinstance(image, str) else image for image in images)

    return replace(dialogue, turns=tuple(replace(turn, images=local(turn.images)) for turn in dialogue.turns))


def _result(path: Path, entries: list[Entry], faults: Faults, images: int) -> CheckResult:
    problems, sound, skipped = [], [], []
    named: set[str] = set()  # an image is a problem once, however many records show it
    for entry in entries:
        problems += entry.problems
        broken = [(str(image), where) for image, where in entry.images.items() if str(image) in faults]
        problems += [f"{where}: {faults[image]}" for image, where in broken if image not in named]
        named.update(image for image, _ in broken)
        if entry.dialogue and not broken:
            sound.append(entry.dialogue)
        elif not entry.is_fatal:
            skipped.append(entry.where)
    dialogues = [entry.dialogue for entry in entries if entry.dialogue]
    shapes = dict(Counter(entry.shape for entry in entries if entry.shape))
    return CheckResult(path, dialogues, images, problems, sound, skipped, shapes, not any(e.is_fatal for e in entries))


def check_dialogues(
    path: StrPath,
    *,
    images: StrPath | None = None,
    fetch_urls: bool = False,
    decode_images: bool = True,
    rename_duplicates: bool = False,
    keep_images_in: Path | None = None,
    image_share: slice = slice(None),
    gather: Callable[[Faults], list[Faults]] = lambda own: [own],
) -> CheckResult:
    """Parse every record and decode every image. `images` is the folder that relative paths start from.

    Several processes may each decode an `image_share`, and `gather` what all of them found.
    """
    file = Path(path).expanduser()
    store = ImageStore.beside(file, images, keep_images_in)
    scan = scan_dialogues(file, store, rename_duplicates=rename_duplicates, fetch_urls=fetch_urls)
    entries = list(tqdm(scan, desc=f"Reading {file.name}", unit=" dialogues", delay=2))
    _point_out_lone_tags(entries)
    every = list(dict.fromkeys(image for entry in entries for image in entry.images))
    if not every:
        entries += _overlooked_images(file, [entry.dialogue for entry in entries if entry.dialogue])
    own, faults = every[image_share], {}
    if fetch_urls:
        # Its own share first: by then, the others on this machine have fetched most of the rest.
        urls = [image for image in dict.fromkeys([*own, *every]) if isinstance(image, str)]
        faults = _faults(lambda url: download_image(url, store.download_path(url)), urls, "Fetching images")
        own = [image for image in own if not isinstance(image, str)]
        entries = [replace(e, dialogue=e.dialogue and _with_downloads(e.dialogue, store)) for e in entries]
    if decode_images:
        faults |= _faults(load_image, own, "Checking images")
        if images is None and not any(isinstance(image, str) or on_disk(image) for image in every):
            faults = {image: f"{fault} If the images are elsewhere, pass --images." for image, fault in faults.items()}
    return _result(
        file, entries, {image: fault for found in gather(faults) for image, fault in found.items()}, len(every)
    )


def load_dialogues(
    path: StrPath, *, images: StrPath | None = None, fetch_urls: bool = False, skip_bad: bool = False
) -> list[Dialogue]:
    """The dialogues of a file that is sound, images included. Otherwise, an error with its first problem."""
    return check_dialogues(path, images=images, fetch_urls=fetch_urls).accept(skip_bad=skip_bad)
