"""The turns that a request's messages make."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

from camvr.backbones import Exchange
from camvr.serving.chat_request import ChatMessage, ChatRequest
from camvr.serving.pictures import Picture, open_picture
from camvr.serving.refusals import Refusal
from camvr.serving.settings import ServeSettings

_SYSTEM_ROLES = ("system", "developer")
# Of the user's text messages in a row. More are a transcript, whose past must not pass for the question.
_MOST_JOINED = 8
_UNSAID_PARTS = ("refusal", "reasoning", "thinking", "tool_use", "tool_call")  # that clients leave in an answer


class Message(NamedTuple):
    role: str
    text: str
    calls: str = ""  # of tools, as text
    pictures: Sequence[Picture] = ()
    sent: Mapping[str, Any] = {}  # as it came, but with each picture's own bytes in place of its address

    @property
    def words(self) -> str:
        return joined([self.text, self.calls])


def joined(texts: Sequence[str]) -> str:
    return "\n".join(filter(None, texts))


@dataclass
class Said:
    """One turn. Calls of tools and their results belong to its question, since they come before its answer."""

    asking: list[Message] = field(default_factory=list)
    answering: list[Message] = field(default_factory=list)

    @cached_property
    def exchange(self) -> Exchange:
        return Exchange(*(joined([one.words for one in side]) for side in (self.asking, self.answering)))

    @property
    def pictures(self) -> list[Picture]:
        return [picture for message in self.asking for picture in message.pictures]


class Conversation(NamedTuple):
    system: str
    turns: Sequence[Said]  # the last is being asked, and has an answer only if the client has begun it
    caller: str = ""  # stands for the API key


def _lines_of_transcripts(messages: list[ChatMessage]) -> set[int]:
    """The places of the messages that begin a turn although the one before has no answer."""

    def is_line(place: int) -> bool:
        return messages[place].role == "user" and all(part.type == "text" for part in messages[place].content)

    runs = (list(run) for are_lines, run in groupby(range(len(messages)), is_line) if are_lines)
    return {place for run in runs if len(run) > _MOST_JOINED for place in run[1:]}


def _check_size(messages: list[ChatMessage], lines: int, settings: ServeSettings) -> None:
    turns = 1 + lines + sum(message.role == "assistant" for message in messages)
    pictures = sum(part.type == "image_url" for message in messages for part in message.content)
    for count, most, name in ((turns, settings.max_turns, "turns"), (pictures, settings.max_pictures, "pictures")):
        if count > most:
            raise Refusal(f"messages: hold {count:,} {name}, and the limit is {most:,}.", param="messages")


def _message(message: ChatMessage, sent: dict[str, Any], where: str, settings: ServeSettings) -> Message:
    texts, pictures, parts = list[str](), list[Picture](), list[dict[str, Any]]()
    for place, part in enumerate(message.content):
        param = f"{where}.content.{place}"
        if part.type == "text" and part.text is not None:
            texts.append(part.text.strip())
            parts.append({"type": "text", "text": part.text})
        elif part.type == "image_url" and part.image_url and message.role not in ("assistant", *_SYSTEM_ROLES):
            pictures.append(open_picture(part.image_url.url, param, settings))
            parts.append(pictures[-1].part(part.image_url.model_extra))
        elif not (message.role == "assistant" and part.type in _UNSAID_PARTS):
            raise Refusal(f"{param}: must be a text, or in a user's or a tool's message, an image_url.", param=param)
    called = [
        *(call.get("function", call) for call in message.tool_calls or ()),
        *filter(None, [message.function_call]),
    ]
    calls = joined([json.dumps(call, ensure_ascii=False) for call in called]) if message.role == "assistant" else ""
    content = {"content": parts or ""} if isinstance(sent.get("content"), list) else {}
    return Message(message.role, joined(texts), calls, pictures, sent | content)


def _has_question(turn: Said) -> bool:
    return any(one.role != "assistant" and (one.text or one.pictures) for one in turn.asking)


def conversation_of(request: ChatRequest, body: dict[str, Any], caller: str, settings: ServeSettings) -> Conversation:
    """System messages are the system prompt, unless the last is all that is asked. The rest make the turns."""
    lines = _lines_of_transcripts(request.messages)
    _check_size(request.messages, len(lines), settings)
    system, turns, size = list[str](), [Said()], Counter[str]()
    for number, (parsed, sent) in enumerate(zip(request.messages, body["messages"], strict=True)):
        message, turn = _message(parsed, sent, where := f"messages.{number}", settings), turns[-1]
        is_last = number == len(request.messages) - 1
        if message.role in _SYSTEM_ROLES and is_last and (turn.answering or not _has_question(turn)):
            message = message._replace(role="user", sent={**message.sent, "role": "user"})
        is_answer = (
            message.role == "assistant" and not message.calls and any(one.role != "assistant" for one in turn.asking)
        )
        asks_for_more = message.role == "user" and turn.answering and not (message.text or message.pictures)
        if message.role in _SYSTEM_ROLES:
            side = "system prompt"
            system.append(message.text)
        elif is_answer or asks_for_more:
            side = "answer"
            turn.answering.append(message)
        else:
            side = "question"
            if (turn.answering and message.role == "user") or (
                number in lines and message.text and _has_question(turn)
            ):
                turns.append(turn := Said())
                size["question"] = size["answer"] = 0
            turn.asking += [*turn.answering, message]  # what was said before a call was not the answer yet
            turn.answering = []
        size[side] += len(message.words)
        if message.pictures and len(turn.pictures) > (most := settings.max_turn_pictures):
            raise Refusal(f"{where}: The turn has over {most} pictures, the limit.", param=where)
        if size[side] > (most := settings.max_characters):
            raise Refusal(f"{where}: The {side} is over {most:,} characters, the limit.", param=where)
    if not _has_question(turns[-1]):
        raise Refusal.nothing_asked()
    return Conversation(joined(system), turns, caller)
