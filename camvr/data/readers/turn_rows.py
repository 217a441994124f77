"""Gathers rows of one turn each into dialogues."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from camvr.data.fields import id_text
from camvr.data.readers.draft import IMAGE_TAG, Draft, as_list, caption_of, join_around_tags, unpacked
from camvr.data.readers.names import ROW_KEYS, folded, sort_keys
from camvr.errors import InputError

SHAPE = "a row for each turn"


class _Row(NamedTuple):
    where: str
    turn: int | None
    known: dict[str, Any]
    extra: dict[str, Any]
    has_answer_column: bool
    follows_its_dialogue: bool


def is_turn_row(record: dict[str, Any]) -> bool:
    return any(ROW_KEYS.get(folded(key)) == "question" for key in record)


def _turn_number(value: Any, where: str) -> int | None:
    if value is not None and not re.fullmatch(r"\d{1,9}", id_text(value)):
        raise InputError(f"{where}: the turn must be a whole number, not {value!r:.40}.")
    return None if value is None else int(id_text(value))


def _split(value: Any, separators: str, where: str) -> Any:
    value = unpacked(value, where)
    return re.split(separators, value.strip()) if isinstance(value, str) else value


class TurnRows:
    """A dialogue's rows may lie anywhere in the file, so none is complete before the last row is in."""

    def __init__(self) -> None:
        self.rows: dict[str, list[_Row]] = {}
        self.last_id: str | None = None

    def add(self, record: dict[str, Any], where: str) -> None:
        known, extra = sort_keys(record, ROW_KEYS, where)
        if isinstance(known.get("question"), dict | list):
            raise InputError(f"{where}: holds whole columns, not one row. In pandas, save with orient='records'.")
        columns, turn = {ROW_KEYS.get(folded(key)) for key in record}, _turn_number(known.get("turn"), where)
        if "dialogue_id" in columns and "id" in known:
            extra["id"] = known.pop("id")  # then it is the row's own
        given = known.get("dialogue_id", known.get("id"))
        if given is not None:
            name = id_text(given)
        elif self.last_id is not None and turn is not None and turn - 1 == self.rows[self.last_id][-1].turn:
            name = self.last_id  # merged cells name a dialogue on its first row alone
        elif turn in (0, 1) and columns.isdisjoint(("dialogue_id", "id")):
            name = f"row-{len(self.rows) + 1}"
        else:
            raise InputError(
                f"{where}: has no dialogue_id, so it is unclear whether it starts a dialogue or goes on with one. "
                "Give every row a dialogue_id, or number the turns in a column 'turn'."
            )
        follows = name == self.last_id or name not in self.rows
        has_answers = not columns.isdisjoint(("answer", "answers"))
        self.rows.setdefault(name, []).append(_Row(where, turn, known, extra, has_answers, follows))
        self.last_id = name

    def drafts(self) -> Iterator[Draft]:
        return (_draft(name, own) for name, own in self.rows.items())


def _in_order(draft: Draft, name: str, rows: list[_Row]) -> list[_Row]:
    if all(row.turn is None for row in rows):
        for row in rows:
            if not row.follows_its_dialogue:
                mend = "If it is the same dialogue, number the turns in a column 'turn'; if not, change the id."
                draft.complain(f"the id '{name}' is already used at {draft.where}. {mend}", row.where)
        return rows
    rows = sorted(rows, key=lambda row: row.turn or 0)
    first = 0 if rows[0].turn == 0 else 1
    for number, row in enumerate(rows, start=first):
        if row.turn != number:
            found = "no turn number" if row.turn is None else f"turn {row.turn}"
            mend = "Renumber its turns or, if that id is a row's own, add a column dialogue_id."
            draft.complain(f"the dialogue '{name}' has {found} where turn {number} should be. {mend}", row.where)
            break
    if first == 0 and any("depends_on" in row.known for row in rows):
        draft.complain("its turns count from 0 and depends_on counts from 1. Number the turns from 1.")
    return rows


def _turn(draft: Draft, row: _Row, in_view: list[Any]) -> dict[str, Any]:
    known, where = row.known, row.where
    images, question = as_list(unpacked(known.get("image"), where)), known.get("question")
    if isinstance(question, str) and (tags := question.count(IMAGE_TAG)):
        question = join_around_tags(question.split(IMAGE_TAG))
        if tags != len(images or in_view):
            draft.complain(f"has {tags} image tags and {len(images)} images. Make them agree, or use no tag.", where)
    # A lone `answer` is text even if it looks like a list, as a box does.
    answers = as_list(known.get("answer"))
    answers += [other for other in as_list(unpacked(known.get("answers"), where)) if other not in answers[:1]]
    if row.has_answer_column and not answers:
        draft.complain("the answer is empty. Fill it in, or remove the row.", where)
    return row.extra | {
        "image": None if images == in_view else images or None,
        "question": question,
        "answers": answers or None,
        "choices": _split(known.get("choices"), r"\|", where),
        "depends_on": _split(known.get("depends_on"), r"[\s,;|]+", where),
        "kind": known.get("kind"),
        "instruction_id": known.get("instruction_id"),
    }


def _draft(name: str, rows: list[_Row]) -> Draft:
    draft, turns, caption = Draft(rows[0].where, SHAPE), [], None
    in_view: list[Any] = []
    for row in _in_order(draft, name, rows):
        turns.append(_turn(draft, row, in_view))
        draft.turn_places.append(row.where)
        in_view, own = turns[-1]["image"] or in_view, caption_of(row.known)
        if own and caption and own != caption:
            draft.complain(f"gives '{name}' a second caption or system prompt. A dialogue has one.", row.where)
        caption = caption or own
    draft.record = {"id": name, "caption": caption, "turns": turns}
    return draft
