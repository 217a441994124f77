"""The messages that an engine gets: the system prompt, what is recalled in the order said, and the new turn."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from camvr.dialogue.memory.recall import Past, picture_label
from camvr.dialogue.memory.slots import Memory, Seen
from camvr.dialogue.memory.spans import LEFT_OUT
from camvr.serving.turns import Conversation, Message, Said

Sent = dict[str, Any]

_ARGUMENT_CHARACTERS = 400  # JSON cannot be cut, so a call that is recalled in part loses longer arguments


def _system(conversation: Conversation) -> list[Sent]:
    return [{"role": "system", "content": conversation.system}] if conversation.system else []


def _as_sent(turns: Sequence[Said]) -> list[Sent]:
    return [dict(message.sent) for turn in turns for message in (*turn.asking, *turn.answering)]


def whole_messages(conversation: Conversation) -> list[Sent]:
    return [*_system(conversation), *_as_sent(conversation.turns)]


def forgetful_messages(conversation: Conversation) -> list[Sent]:
    """With the memory off: the pictures in view, and the last turn."""
    last = conversation.turns[-1]
    in_view = next((turn.pictures for turn in reversed(conversation.turns) if turn.pictures), [])
    shown = [{"role": "user", "content": [one.part() for one in in_view]}] if in_view and not last.pictures else []
    return [*_system(conversation), *_alternating([*shown, *_as_sent([last])])]


def _excerpts(
    messages: Sequence[Message], text: str, pieces: Sequence[tuple[str, bool]]
) -> Iterator[tuple[Message, str, str]]:
    """Each message with what is recalled of its text and of its calls. `pieces` are the slots' parts of `text`."""
    chosen, place = list[range](), 0
    for piece, is_chosen in pieces:
        start = text.find(piece, place)
        place = start + len(piece)
        chosen += [range(start, place)] * is_chosen

    def within(start: int, size: int) -> str:
        return "".join(text[max(one.start, start) : min(one.stop, start + size)] for one in chosen).strip()

    start = 0
    for message in messages:
        end = start + len(message.words)
        yield message, within(start, len(message.text)), within(end - len(message.calls), len(message.calls))
        start = end + bool(message.words)


def _shortened(call: Any) -> Any:
    is_long = isinstance(call, dict) and len(str(call.get("arguments"))) > _ARGUMENT_CHARACTERS
    return call | {"arguments": "{}"} if is_long else call


def _excerpt(message: Message, text: str, calls: str) -> Sent:
    sent = {key: value for key, value in message.sent.items() if key in ("role", "name", "tool_call_id") and value}
    if not message.calls:
        return sent | {"content": text or LEFT_OUT}
    cut = (lambda call: call) if calls == message.calls else _shortened
    if tool_calls := message.sent.get("tool_calls"):
        sent["tool_calls"] = [call | {key: cut(call[key]) for key in call.keys() & {"function"}} for call in tool_calls]
    else:
        sent["function_call"] = cut(message.sent["function_call"])
    return sent | {"content": text}


def _recalled(turn: Said, spans: Sequence[tuple[str, str, bool]]) -> list[Sent]:
    """A result stays a tool's message, after its call, so that the engine never takes it for the user's words."""
    groups: list[list[tuple[Message, str, str]]] = []
    for side, messages in enumerate((turn.asking, turn.answering)):
        for one in _excerpts(messages, turn.exchange[side], [(span[:2][side], span[2]) for span in spans]):
            is_result = one[0].role in ("tool", "function") and groups
            groups += [[]] * (not is_result)
            groups[-1].append(one)
    sent = [_excerpt(*one) for group in groups if any(text or calls for _, text, calls in group) for one in group]
    ending = [{"role": "assistant", "content": LEFT_OUT}] if sent and sent[-1]["role"] in ("tool", "function") else []
    return [*sent, *ending]


def _parts(content: str | list[Sent]) -> list[Sent]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _alternating(messages: Sequence[Sent]) -> list[Sent]:
    """Many chat templates refuse two messages in a row from one speaker."""
    merged: list[Sent] = []
    for message in messages:
        last = merged[-1] if merged else {}
        if (
            last.get("role") != message["role"]
            or message["role"] not in ("user", "assistant")
            or last.get("tool_calls")
        ):
            merged.append(message)
            continue
        first, second = last.get("content") or "", message.get("content") or ""
        are_texts = isinstance(first, str) and isinstance(second, str)
        content = f"{first}\n{second}".strip() if are_texts else [*_parts(first or []), *_parts(second or [])]
        merged[-1] = message | {"content": content}
    return merged


def recalled_messages(conversation: Conversation, memory: Memory, past: Past) -> list[Sent]:
    turns, slots, held, messages = conversation.turns, set(past.slots), memory.spans, list[Sent]()
    pictures = [picture for turn in turns for picture in turn.pictures]
    shown, spans = defaultdict[int, list[Seen]](list), defaultdict[int, list[tuple[str, str, bool]]](list)
    for seen in (*past.pictures, *memory.in_view):
        shown[seen.turn].append(seen)
    for slot, span in enumerate(held):
        spans[span.turn].append((span.question, span.answer, slot in slots))
    is_labelled = past.pictures and sum(map(len, shown.values())) < len(pictures)  # or which is the third is unclear
    for number in sorted({*shown, *(held[slot].turn for slot in slots), len(turns) - 1}):
        numbers, is_new = [seen.number for seen in shown[number]], number == len(turns) - 1
        # Pictures come first, so that their keys and values stay in the engine's cache while the words after change.
        front = [] if is_new else [pictures[one - 1].part() for one in numbers]
        front += _parts(picture_label(numbers)) if numbers and is_labelled else []
        own = _as_sent(turns[-1:]) if is_new else _recalled(turns[number], spans[number])
        lacks_question = own and own[0]["role"] != "user" and not is_new
        if lacks_question and messages and messages[-1]["role"] == "user":  # or this answer would seem to be that one's
            messages.append({"role": "assistant", "content": LEFT_OUT})
        if front or lacks_question:
            messages.append({"role": "user", "content": front or LEFT_OUT})
        messages += own
    return [*_system(conversation), *_alternating(messages)]
