"""Takes a file's records, whatever their shape, to dialogues or to lists of what is wrong with them."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from camvr.data.formats.cells import as_list, unpacked
from camvr.data.formats.dialogues import Dialogue, Turn, check_probes, knows_probes, parse_dialogue, parse_turn
from camvr.data.formats.fields import words
from camvr.data.formats.names import CONTEXT_KEYS, RECORD_KEYS, sort_keys
from camvr.data.readers.containers import BrokenRow, read_records
from camvr.data.readers.conversations import (
    IMAGE_TAG,
    Draft,
    as_row,
    conversation_draft,
    exchange_draft,
    join_around_tags,
)
from camvr.data.readers.grounding import ground
from camvr.data.readers.image_store import ImageStore, download_image
from camvr.data.readers.turn_rows import TurnRows, is_turn_row
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath
from camvr.plumbing.limits import MAX_TURNS

OWN_SHAPE = "camvr dialogues"

_TELLING_WORDS = 4  # a shorter answer is in a caption by chance


@dataclass(frozen=True)
class Entry:
    where: str
    shape: str  # empty if it could not be told
    dialogue: Dialogue | None  # None if there are problems
    problems: list[str]
    images: dict[Any, str] = field(default_factory=dict)  # each one's first place; also those of a faulty record
    is_fatal: bool = False  # the rest of the file could not be read


def _unknown_shape(record: dict[str, Any], where: str) -> InputError:
    if isinstance(record.get("data"), dict) and "dialogs" in record["data"]:
        return InputError(f"{where}: holds VisDial's annotations. Use `camvr data build visdial`.")
    if "difficult_direct_answer" in record:
        return InputError(f"{where}: holds A-OKVQA's annotations. Use `camvr data build aokvqa`.")
    if isinstance(record.get("data"), list):
        return InputError(f"{where}: its records are wrapped in 'data'. Save them alone; in pandas, orient='records'.")
    return InputError(
        f"{where}: has none of 'turns', 'conversations', 'conversation', 'messages', 'question', 'query', 'prompt' and "
        f"'instruction', so its shape is unknown. Its keys are {', '.join(record):.200}."
    )


def _draft(record: Any, where: str, number: int, rows: TurnRows) -> Draft | None:
    """None if the record is one turn of a dialogue, and has gone to `rows`."""
    if isinstance(record, BrokenRow):
        with suppress(InputError):
            row, shape = as_row(record.record, where)
            if is_turn_row(row) and not shape:
                rows.add(row, where, number, str(record))
                return None
    if isinstance(record, InputError):
        raise record
    known, extra = sort_keys(record, RECORD_KEYS, where)
    if "turns" in known:
        return _own_draft(known, extra, where)
    if "messages" in known:
        return conversation_draft(known, extra, where, number)
    row, shape = as_row(record, where)
    if shape:
        return exchange_draft(row, shape, where, number)
    if not is_turn_row(row) or "difficult_direct_answer" in row:
        raise _unknown_shape(record, where)
    rows.add(row, where, number)
    return None


def _drafts(path: Path) -> Iterator[Draft]:
    rows, waiting = TurnRows(), []  # what follows a row waits with it, to keep the file's order
    for number, (where, record) in enumerate(read_records(path), start=1):
        try:
            draft = _draft(record, where, number, rows)
        except InputError as error:
            yield Draft(where, "", problems=[str(error)])
            continue
        if draft and rows.rows:
            waiting.append((number, draft))
        elif draft:
            yield draft
    yield from (draft for _, draft in heapq.merge(rows.drafts(), waiting, key=lambda pair: pair[0]))


def _own_draft(known: dict[str, Any], extra: dict[str, Any], where: str) -> Draft:
    turns = as_list(unpacked(known["turns"], where))
    if "image" in known and turns:
        first, _ = sort_keys(turns[0], RECORD_KEYS, f"{where}, turn 1")
        if first.setdefault("image", known["image"]) != known["image"]:
            raise InputError(f"{where}: has an 'image', and its first turn has another. Keep the turn's.")
        turns = [{key: value for key, value in turns[0].items() if key.lower() != "image"}, *turns[1:]]
        turns[0]["image"] = known["image"]
    return Draft(where, OWN_SHAPE, extra | {key: known.get(key) for key in ("id", *CONTEXT_KEYS)} | {"turns": turns})


def _without_tags(turn: Turn) -> Turn:
    """In camvr's own shape a tag is not needed, and is text unless there is one for each of the turn's images."""
    if not turn.images or turn.question.count(IMAGE_TAG) != len(turn.images):
        return turn
    return replace(turn, question=join_around_tags(turn.question.split(IMAGE_TAG)) or turn.question)


def _answered_by_caption(dialogue: Dialogue) -> int | None:
    """Other trainers pass over a key of that name, so their files may keep the target under it."""
    caption = words(dialogue.caption or "")
    for number, turn in enumerate(dialogue.turns if caption.strip() else (), start=1):
        shorter, longer = sorted((caption, words(turn.answers[0] if turn.answers else "")), key=len)
        if shorter == longer or (len(shorter.split()) >= _TELLING_WORDS and shorter in longer):
            return number
    return None


def _finish(draft: Draft, store: ImageStore) -> Entry:
    problems, turns, dialogue = draft.problems, [], None
    images: dict[Any, str] = {}
    if draft.record is not None:
        try:
            dialogue = parse_dialogue(draft.record, draft.where)
        except InputError as error:
            problems.append(str(error))
        if len(draft.record["turns"]) > MAX_TURNS:
            draft.complain(f"has {len(draft.record['turns']):,} turns, and the limit is {MAX_TURNS:,}. Split it.")
            return Entry(draft.where, draft.shape, None, problems)
        has_probes = knows_probes(draft.record)
        for number, record in enumerate(draft.record["turns"], start=1):
            where = draft.turn_places[number - 1] if draft.turn_places else f"{draft.where}, turn {number}"

            def locate(reference: Any, where: str = where) -> Any:
                images.setdefault(image := store.locate(reference, where), where)
                return image

            try:
                turns.append(_without_tags(parse_turn(record, number, locate, where, has_probes=has_probes)))
            except InputError as error:
                problems.append(str(error))
    if dialogue:
        dialogue = replace(dialogue, turns=tuple(turns))
    if dialogue and not problems:
        try:
            check_probes(dialogue, draft.where)
        except InputError as error:
            problems.append(str(error))
    if dialogue and draft.shape != OWN_SHAPE and (leaked := _answered_by_caption(dialogue)):
        draft.complain(f"its 'caption' repeats the answer of turn {leaked}, and a model would read it. Rename it.")
    return Entry(draft.where, draft.shape, dialogue, problems, images)


def scan_dialogues(
    path: Path, store: ImageStore, *, rename_duplicates: bool = False, fetch_urls: bool = False
) -> Iterator[Entry]:
    """One entry for each dialogue, sound or not. `rename_duplicates` makes a second 'a' into 'a#2'.

    A picture is opened, or with `fetch_urls` fetched, only where a box in pixels needs its size.
    """

    def file_of(reference: Any, where: str) -> Path | str:
        if isinstance(image := store.locate(reference, where), Path) or not fetch_urls:
            return image
        download_image(image, store.download_path(image))
        return store.download_path(image)

    first_seen: dict[str, str] = {}
    copies: dict[str, int] = {}
    entry = None
    for draft in _drafts(path):
        if draft.shape != OWN_SHAPE:
            ground(draft, file_of)
        entry = _finish(draft, store)
        if dialogue := entry.dialogue:
            name = original = dialogue.id
            while rename_duplicates and name in first_seen:
                copies[original] = copies.get(original, 1) + 1
                name = f"{original}#{copies[original]}"
            if name in first_seen:
                entry.problems.append(
                    f"{entry.where}: the id '{name}' is already used at {first_seen[name]}. "
                    "Change it, or let `camvr data convert --rename_duplicates` do so."
                )
            first_seen.setdefault(name, entry.where)
            dialogue = None if entry.problems else replace(dialogue, id=name)
        yield replace(entry, dialogue=dialogue, is_fatal=entry.where == str(path))
    if entry is None:
        yield Entry(str(path), "", None, [f"{path}: holds no dialogues."], is_fatal=True)


def read_dialogues(path: StrPath, *, images: StrPath | None = None) -> list[Dialogue]:
    """Read a file of any shape without checking its images. `load_dialogues` checks those too.

    `images` is the folder that relative paths start from; by default, the file's.
    """
    dialogues = []
    for entry in scan_dialogues(file := Path(path).expanduser(), ImageStore.beside(file, images)):
        if entry.dialogue is None:
            raise InputError(entry.problems[0])
        dialogues.append(entry.dialogue)
    return dialogues
