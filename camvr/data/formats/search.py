"""Reads ChatIR's and PlugIR's dialogue files and search spaces."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from camvr.data.formats.fields import Fields, tidy_text
from camvr.data.formats.json_records import json_records, parse_json
from camvr.data.readers.scan import read_dialogues
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, file_digest, read_text
from camvr.plumbing.images import is_url
from camvr.plumbing.limits import MAX_QUERY_CHARACTERS

MAX_ROUNDS = 1000

_SAMPLED_PICTURES = 64


@dataclass(frozen=True)
class SearchDialogue:
    image: Path  # the picture that is looked for
    rounds: tuple[str, ...]  # round 0 is the first description; each later one is "question? answer"


def _picture(root: Path, name: str, where: str) -> Path:
    if is_url(name) or "\0" in name:
        raise InputError(f"{where}: {name!r:.80} is not the path of a file. Download the picture, and give its path.")
    return Path(os.path.normpath(root / Path(name.replace("\\", "/")).expanduser()))  # one picture, one path


def image_root(path: StrPath, images: StrPath | None) -> Path:
    """Where the relative paths in a file start."""
    return (Path(images).expanduser() if images else Path(path).expanduser().parent).absolute()


def _from_chatir(path: Path, root: Path) -> Iterator[tuple[str, SearchDialogue]]:
    for where, record in json_records(path):
        if isinstance(record, InputError):
            raise record
        fields = Fields(record, ("img", "dialog"), where)
        if not (rounds := fields.texts("dialog")):
            raise fields.error("'dialog' is missing or empty. It lists the description, then each round's text.")
        yield where, SearchDialogue(_picture(root, fields.text("img"), where), rounds)


def _from_dialogues(path: Path, root: Path) -> Iterator[tuple[str, SearchDialogue]]:
    for dialogue in read_dialogues(path, images=root):
        where, pictures = f"{path}: dialogue '{dialogue.id}'", [*dict.fromkeys(dialogue.image_paths())]
        if len(pictures) != 1 or not dialogue.caption or not all(turn.answers for turn in dialogue.turns):
            raise InputError(f"{where}: to be searched for, it needs one image, a caption, and every turn's answer.")
        if any(turn.probe for turn in dialogue.turns):
            raise InputError(f"{where}: has a probe, and every round of a search builds on the last. Remove the probe.")
        rounds = (f"{turn.question.rstrip('?')}? {turn.answers[0]}" for turn in dialogue.turns)
        yield where, SearchDialogue(Path(os.path.normpath(pictures[0])), (dialogue.caption, *rounds))


def read_search_dialogues(path: StrPath, images: StrPath | None = None) -> list[SearchDialogue]:
    """`[{"img", "dialog"}]`, or a camvr dialogue file with captions, such as `camvr data build visdial` writes.

    Relative paths start in `images`, or else beside the file.
    """
    path, root = Path(path).expanduser(), image_root(path, images)
    _, first = next(json_records(path), (None, None))
    is_own = isinstance(first, dict) and any(key.strip().lower() == "turns" for key in first)
    dialogues = []
    for where, dialogue in (_from_dialogues if is_own else _from_chatir)(path, root):
        if len(dialogue.rounds) > MAX_ROUNDS:
            raise InputError(f"{where}: has {len(dialogue.rounds):,} rounds, and the limit is {MAX_ROUNDS:,}.")
        if (longest := max(map(len, dialogue.rounds))) > MAX_QUERY_CHARACTERS:
            raise InputError(f"{where}: a round has {longest:,} characters, and the limit is {MAX_QUERY_CHARACTERS:,}.")
        dialogues.append(dialogue)
    if not dialogues:
        raise InputError(f'{path}: holds no dialogues. Write them as [{{"img": "a.jpg", "dialog": ["a cat"]}}].')
    return dialogues


def read_search_space(path: StrPath, root: Path) -> list[Path]:
    """The pictures to search among: a JSON list of paths that start in `root`."""
    path = Path(path).expanduser()
    names = None if path.is_dir() else parse_json(read_text(path), str(path))
    if not isinstance(names, list) or not names:
        raise InputError(f'{path}: must be a JSON list of image paths, such as ["val2017/000000000139.jpg"].')
    places: dict[Path, int] = {}
    for number, value in enumerate(names, start=1):
        where = f"{path}: item {number}"
        if not isinstance(value, str) or not (name := tidy_text(value, where)):
            raise InputError(f"{where}: must be the path of an image, not {value!r:.40}.")
        if (earlier := places.setdefault(_picture(root, name, where), number)) != number:
            raise InputError(f"{where}: {name} is also item {earlier}. Keep one.")
    return list(places)


def search_digest(dialogues: object, pictures: Sequence[Path]) -> str:
    """Tells one run's data from another's wherever it is kept: by every picture's size, and the bytes of some."""
    sampled = [file_digest(path) for path in pictures[:: max(1, len(pictures) // _SAMPLED_PICTURES)]]
    content = ascii((dialogues, [path.stat().st_size for path in pictures], sampled))
    return hashlib.sha256(content.encode()).hexdigest()[:16]
