"""Other trainers' records.

A conversation is LLaVA's, Qwen-VL's, ShareGPT's in both its forms, or messages with text or with parts. An exchange
ends in one question and its answer, as with ms-swift's `query`, TRL's `prompt` and Alpaca's `instruction`.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from camvr.data.formats.cells import as_list, flag, image_items, text_items, unpacked
from camvr.data.formats.fields import tidy_text
from camvr.data.formats.names import CONTEXT_KEYS, MESSAGE_KEYS, ROLES, ROW_KEYS, folded, sort_keys
from camvr.plumbing.errors import InputError

IMAGE_TAG = "<image>"
SWIFT, TRL, ALPACA = "queries and responses", "prompts and completions", "Alpaca instructions"  # the exchanges

_OTHER_MEDIA = ("video", "videos", "audio", "audios")
_OF_THE_TURN = ("choices", "depends_on", "kind", "instruction_id")
# Without Qwen-VL's "Picture 1:", only what looks like a path makes a picture: <img>logo</img> is talk about HTML.
_TAG = re.compile(rf"{IMAGE_TAG}|(?:Picture ?\d{{1,4}}: ?<img>|<img>(?=[^<>\n]*(?:[/\\]|\.\w)))([^<>\n]*)</img>")


@dataclass
class Draft:
    """A record on its way from any shape to camvr's own."""

    where: str
    shape: str
    record: dict[str, Any] | None = None  # as a line of a dialogue file
    problems: list[str] = field(default_factory=list)
    turn_places: list[str] = field(default_factory=list)  # where each turn is, if not at `where`

    def complain(self, message: str, where: str | None = None) -> None:
        self.problems.append(f"{where or self.where}: {message}")

    def refuse_other_media(self, extra: dict[str, Any], where: str | None = None) -> None:
        if medium := next((key for key, value in extra.items() if value and folded(key) in _OTHER_MEDIA), None):
            self.complain(f"has '{medium}', and camvr takes text and images. Remove the record.", where)


def join_around_tags(pieces: list[str]) -> str:
    """The text between image tags, with one space or line break where each tag stood."""
    joined, gap = [], ""
    for index, piece in enumerate(pieces):
        start = piece.lstrip() if index else piece
        words = start.rstrip() if index + 1 < len(pieces) else start
        gap += piece[: len(piece) - len(start)]
        if words:
            joined += ["\n" if "\n" in gap else " ", words]
            gap = start[len(words) :]
    return "".join(joined[1:])


@dataclass
class _Message:
    role: str
    text: str
    images: list[Any]  # None stands for the record's next image
    as_written: str | None  # the text with its tags, unless a part or a key of the message gives a picture
    extra: dict[str, Any] = field(default_factory=dict)


def _by_name(record: dict[str, Any]) -> dict[str, Any]:
    return {folded(key): value for key, value in record.items()}


def _picture_of(part: dict[str, Any]) -> Any:
    picture = next((part[key] for key in ("image_url", "image", "url", "path") if part.get(key)), None)
    return picture.get("url") or picture if isinstance(picture, dict) else picture


def _read_content(content: Any, where: str) -> tuple[str, list[Any], str | None]:
    """The text without its image tags, what they stood for, and the text as written if all its parts are text."""
    pieces, images, texts = [""], [], []
    for item in as_list(content):
        part = {"text": item} if not isinstance(item, dict) else _by_name(item)
        kind = str(part.get("type") or ("image" if _picture_of(part) else "text")).lower()
        if kind in ("image", "image_url", "input_image"):
            pieces.append("")
            images.append(_picture_of(part))
        elif kind not in ("text", "input_text", "output_text"):
            raise InputError(f"{where}: has a part of type '{kind}', and camvr takes text and images. Remove it.")
        elif type(part.get("text")) not in (str, int, float):
            raise InputError(f"{where}: must be text, or a list of parts with a type and a text, not {item!r:.40}.")
        else:
            texts.append(str(part["text"]))
            first, *rest = _TAG.split(texts[-1])
            pieces[-1] += ("\n" if pieces[-1] else "") + first
            pieces += rest[1::2]
            images += rest[::2]
    return join_around_tags(pieces), images, "\n".join(texts) if len(texts) == len(as_list(content)) else None


def _read_item(item: Any, where: str) -> list[_Message]:
    """One message, or the two of a pair."""
    known, extra = sort_keys(item, MESSAGE_KEYS, where)
    if extra.get("weight") == 0 or extra.get("loss") is False:
        raise InputError(f"{where}: is marked as not to be trained on, and camvr trains on every answer. Unmark it.")
    if "role" in known:
        if (role := ROLES.get(folded(str(known["role"])))) is None:
            raise InputError(f"{where}: the role {known['role']!r:.40} is not user, assistant or system. Rename it.")
        said = {role: known.get("content")}
    elif "human" in known:
        said = {role: known[key] for role, key in (("user", "human"), ("assistant", "assistant")) if key in known}
    else:
        raise InputError(f"{where}: has no 'role', 'from' or 'human' to say who speaks. Add one.")
    first, *rest = (_Message(role, *_read_content(content, where)) for role, content in said.items())
    if own := image_items(known.get("image"), where):
        if first.images not in ([], [None] * len(own)):
            raise InputError(f"{where}: has {len(first.images)} image tags and {len(own)} images. Make them agree.")
        first.images, first.as_written = own, None
    first.extra = extra
    return [first, *rest]


def _message_items(messages: Any, where: str) -> list[Any]:
    messages = unpacked(messages, where)
    if isinstance(messages, dict) and all(isinstance(column, list) for column in messages.values()):
        # Older versions of `datasets` store a list of objects as an object of lists.
        if len({len(column) for column in messages.values()}) > 1:
            raise InputError(f"{where}: the lists {', '.join(messages)} differ in length. Make them pair up.")
        return [dict(zip(messages, values, strict=True)) for values in zip(*messages.values(), strict=True)]
    return as_list(messages)


def _keep_tags_as_text(messages: list[_Message]) -> None:
    """If no message shows a picture. Only the user can, so a path in an answer does not count."""
    if not any(one.as_written is None or (one.role == "user" and any(one.images)) for one in messages):
        for message in messages:
            message.text, message.images = message.as_written or "", []


def _pair_up(draft: Draft, messages: list[tuple[str, _Message]], *, has_gaps: bool) -> list[dict[str, Any]]:
    turns: list[dict[str, Any]] = []
    expected = "user"
    for where, message in messages:
        if message.role != expected and not has_gaps:
            draft.complain(f"the roles are out of order: {message.role} speaks where {expected} should.", where)
        if message.role == "user":
            turns.append(message.extra | {"question": message.text, "image": message.images})
        elif message.images:
            draft.complain(f"has an image, and only the user can show one. Remove it from this {message.role}.", where)
        elif not message.text.strip():
            draft.complain("the answer is empty. Fill it in, or remove the turn.", where)
        elif turns:
            turns[-1] = message.extra | turns[-1] | {"answers": [message.text]}
        expected = {"user": "assistant", "assistant": "user"}.get(message.role, expected)
    return turns


def _place_images(
    draft: Draft, turns: list[dict[str, Any]], listed: list[Any], *, needs_tags: bool, has_gaps: bool
) -> None:
    inline = [image for turn in turns for image in turn["image"] if image is not None]
    tags = sum(image is None for turn in turns for image in turn["image"])
    if not tags and inline == listed:  # some files name each picture in both places
        return
    go_first = not tags and not inline and (len(listed) == 1 or not needs_tags)
    if tags != len(listed) and not go_first and not has_gaps:
        draft.complain(
            f"has {tags} image tag{'s' * (tags != 1)} and {len(listed)} image{'s' * (len(listed) != 1)}. "
            f"Put one {IMAGE_TAG} where each image is shown."
        )
    remaining = iter(listed)
    for turn in turns:
        placed = (next(remaining, None) if image is None else image for image in turn["image"])
        turn["image"] = [image for image in placed if image is not None]
    if turns:
        turns[0]["image"] += remaining


def _conversation_shape(items: list[Any], has_inline_paths: bool) -> str:
    first = _by_name(items[0]) if items and isinstance(items[0], dict) else {}
    if "from" in first:
        return "Qwen-VL conversations" if has_inline_paths else "LLaVA or ShareGPT conversations"
    return "messages" if "role" in first else "paired turns"


def conversation_draft(
    known: dict[str, Any], extra: dict[str, Any], where: str, number: int, *, needs_tags: bool = True
) -> Draft:
    """`number` counts the file's records, and names one that has no id. `needs_tags` is about several pictures."""
    items, draft, messages = _message_items(known["messages"], where), Draft(where, ""), []
    for index, item in enumerate(items, start=1):
        place = f"{where}, message {index}"
        try:
            messages += [(place, message) for message in _read_item(item, place)]
        except InputError as error:
            draft.problems.append(str(error))
    has_gaps = bool(draft.problems)  # a message that cannot be read would make the others look out of order
    if not (listed := image_items(known.get("image"), where)):
        _keep_tags_as_text([message for _, message in messages])
    opening = []
    while messages and messages[0][1].role == "system" and not messages[0][1].images:
        opening.append(messages.pop(0)[1].text.strip())
    if messages and isinstance(messages[0][1].extra.get("system"), str):  # paired turns keep it in their first pair
        opening.append(messages[0][1].extra.pop("system").strip())
    if any(opening):
        # As in the trainers that have both, the message wins over the key, which is kept.
        extra |= {"replaced_system": known["system"]} if known.get("system") else {}
        known = known | {"system": "\n".join(filter(None, opening))}
    draft.refuse_other_media(extra)
    turns = _pair_up(draft, messages, has_gaps=has_gaps)
    draft.shape = _conversation_shape(items, any(image for turn in turns for image in turn["image"]))
    _place_images(draft, turns, listed, needs_tags=needs_tags, has_gaps=has_gaps)
    turns = [turn | {"image": turn["image"] or None} for turn in turns]
    if turns:
        context = {key: known.get(key) for key in CONTEXT_KEYS}
        draft.record = extra | context | {"id": known.get("id", f"row-{number}"), "turns": turns}
    elif not draft.problems:
        draft.complain("has no message from the user. Add one, or remove the record.")
    return draft


def _without(record: dict[str, Any], *names: str) -> dict[str, Any]:
    return {key: value for key, value in record.items() if folded(key) not in names}


def _is_messages(value: Any, where: str) -> bool:
    first = next(iter(as_list(unpacked(value, where))), None)
    return isinstance(first, dict) and {"role", "content"} <= {MESSAGE_KEYS.get(folded(key)) for key in first}


def as_row(record: dict[str, Any], where: str) -> tuple[dict[str, Any], str | None]:
    """The record with the columns of a row for each turn, and its shape if it is a whole dialogue and not a row."""
    values = _by_name(record)
    given = {ROW_KEYS.get(name, name) for name, value in values.items() if value is not None}
    shape, answer, is_chat = None, None, _is_messages(values.get("prompt"), where)
    is_swift = "history" in values or {"query", "response"} <= values.keys()
    may_share_id = "id" in (given if "history" in values else values)  # with later rows, as one dialogue
    asks = any(ROW_KEYS.get(name) == "question" for name in values)  # a file of mixed shapes has empty columns
    is_alpaca = "output" in given if asks else "instruction" in values or {"input", "output"} <= given
    if is_alpaca and "question" not in given:
        parts = (tidy_text(values[name], f"{where}: '{name}'") for name in ("instruction", "input") if name in given)
        record = _without(record, "instruction", "input") | {"question": "\n".join(filter(None, parts))}
        shape, answer = ALPACA, "output"
    elif not asks:
        return record, None
    elif is_chat or (
        "prompt" in values and ("completion" in given or ("completion" in values and "answer" not in given))
    ):
        shape, answer = TRL, "completion"
    elif "history" in given or (is_swift and not may_share_id):
        shape = SWIFT
    is_row = not (is_chat or "history" in given) and any(ROW_KEYS.get(key) in ("dialogue_id", "turn") for key in values)
    if answer in values and "answer" not in given:
        record = _without(record, answer) | {"answer": values[answer]}
    elif answer in given and not is_row:
        raise InputError(
            f"{where}: has '{answer}', and also an 'answer' or a 'response'. Keep one, or rename the other."
        )
    if given.isdisjoint((answer, "answer", "answers")) and {"chosen", "rejected"} <= given:
        raise InputError(f"{where}: is a preference pair, and camvr trains on one answer. Rename 'chosen' to 'answer'.")
    return record, None if is_row else shape


def _history(value: Any, where: str) -> list[Any]:
    items = _message_items(value or None, where)
    if not all(isinstance(item, dict) or (isinstance(item, list) and len(item) == 2) for item in items):
        raise InputError(f"{where}: 'history' must be a list of [question, answer] pairs.")
    return [item if isinstance(item, dict) else {"human": item[0], "assistant": item[1]} for item in items]


def _as_messages(role: str, value: Any, where: str, *, is_chat: bool) -> list[Any]:
    if is_chat and _is_messages(value, where):
        return _message_items(value, where)
    return [] if value is None else [{"role": role, "content": value}]


def exchange_draft(row: dict[str, Any], shape: str, where: str, number: int) -> Draft:
    """`row` and `shape` come from `as_row`."""
    known, extra = sort_keys(row, ROW_KEYS, where)
    values = _by_name(extra)
    verdict = "label" if shape == TRL else "kto_tag"
    if flag(values.get(verdict)) is False:
        raise InputError(f"{where}: '{verdict}' marks its answer as bad, and camvr trains on every answer. Remove it.")
    history = _history(values.get("history"), where)
    others = text_items(known.get("answers"), f"{where}: 'answers'", may_be_box=True)
    answer = known.get("answer", others[0] if others else None)
    if answer is None and not history and any(ROW_KEYS.get(folded(key)) == "answer" for key in row):
        answer = ""  # as in a row for each turn, an empty cell under an answer's column is a problem
    question = known.get("question", "")
    is_chat = _is_messages(question, where) and shape == TRL
    # After a plain prompt, text that spells messages is the answer itself.
    said = _as_messages("assistant", answer, where, is_chat=is_chat or not isinstance(answer, str))
    messages = [*history, *_as_messages("user", question, where, is_chat=is_chat), *said]
    kept = _without(extra, "history") | {name: known[name] for name in ("dialogue_id", "turn") if name in known}
    # TRL shows untagged pictures on the first turn, and with one turn there is no other.
    draft = conversation_draft(known | {"messages": messages}, kept, where, number, needs_tags=bool(history))
    draft.shape = shape
    if draft.record is not None:
        last = draft.record["turns"][-1]
        last |= {name: known[name] for name in _OF_THE_TURN if name in known}
        last["answers"] = last.get("answers", []) + [other for other in others if other != answer]
    return draft
