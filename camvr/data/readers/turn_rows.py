"""Gathers rows of one turn each into dialogues."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from camvr.data.formats.cells import as_list, flag, image_items, text_items
from camvr.data.formats.dialogues import BOX_KEYS
from camvr.data.formats.fields import id_text
from camvr.data.formats.names import CONTEXT_KEYS, ROW_KEYS, folded, sort_keys
from camvr.data.readers.conversations import IMAGE_TAG, Draft, join_around_tags
from camvr.plumbing.errors import InputError

SHAPE = "a row for each turn"


class _Row(NamedTuple):
    number: int  # among the file's records
    where: str
    turn: int | None
    known: dict[str, Any]
    extra: dict[str, Any]
    has_answer_column: bool
    follows_its_dialogue: bool
    problem: str | None


def is_turn_row(record: dict[str, Any]) -> bool:
    return any(ROW_KEYS.get(folded(key)) == "question" for key in record)


def _turn_number(value: Any, where: str) -> int | None:
    if value is not None and not re.fullmatch(r"\d{1,9}", id_text(value)):
        raise InputError(f"{where}: the turn must be a whole number, not {value!r:.40}.")
    return None if value is None else int(id_text(value))


class TurnRows:
    """A dialogue's rows may lie anywhere in the file, so none is complete before the last row is in."""

    def __init__(self) -> None:
        self.rows: dict[str, list[_Row]] = {}
        self.last_id: str | None = None

    def add(self, record: dict[str, Any], where: str, number: int, problem: str | None = None) -> None:
        """A row with a `problem` spoils its dialogue, which would otherwise go on without that turn."""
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
        self.rows.setdefault(name, []).append(_Row(number, where, turn, known, extra, has_answers, follows, problem))
        self.last_id = name

    def drafts(self) -> Iterator[tuple[int, Draft]]:
        """Each with the number of its first row."""
        return ((own[0].number, _draft(name, own)) for name, own in self.rows.items())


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


def _turn(draft: Draft, row: _Row, in_view: list[Any], *, has_images: bool) -> dict[str, Any]:
    known, where = row.known, row.where
    images, question = image_items(known.get("image"), where), known.get("question")
    if has_images and isinstance(question, str) and (tags := question.count(IMAGE_TAG)):
        question = join_around_tags(question.split(IMAGE_TAG))
        if tags != len(images or in_view):
            draft.complain(f"has {tags} image tags and {len(images)} images. Make them agree, or use no tag.", where)
    draft.refuse_other_media(row.extra, where)
    answers = as_list(known.get("answer"))  # one text, whatever it looks like
    try:
        others = text_items(known.get("answers"), f"{where}: 'answers'", may_be_box=True)
        answers = answers + [other for other in others if other not in answers[:1]]
        if row.has_answer_column and not (answers or any(row.extra.get(key) for key in BOX_KEYS)):
            draft.complain("the answer is empty. Fill it in, or remove the row.", where)
    except InputError as error:
        draft.problems.append(str(error))
    extra = {"probe" if folded(key) == "probe" else key: value for key, value in row.extra.items()}
    return extra | {
        "image": None if images == in_view else images or None,
        "question": question,
        "answers": answers or None,
        **{key: known.get(key) for key in ("choices", "depends_on", "kind", "instruction_id")},
    }


def _draft(name: str, rows: list[_Row]) -> Draft:
    draft = Draft(rows[0].where, SHAPE, problems=[row.problem for row in rows if row.problem])
    if draft.problems:
        return draft
    turns: list[dict[str, Any]] = []
    in_view: list[Any] = []
    context: dict[str, Any] = {}
    has_images = any(image_items(row.known.get("image"), row.where) for row in rows)
    for row in _in_order(draft, name, rows):
        turns.append(turn := _turn(draft, row, in_view, has_images=has_images))
        draft.turn_places.append(row.where)
        if not flag(turn.get("probe")):
            in_view = turn["image"] or in_view
        for key in CONTEXT_KEYS:
            if (own := row.known.get(key)) and context.setdefault(key, own) != own:
                what = "system prompt" if key == "system" else key
                draft.complain(f"gives '{name}' a second {what}. A dialogue has one.", row.where)
    draft.record = context | {"id": name, "turns": turns}
    return draft
