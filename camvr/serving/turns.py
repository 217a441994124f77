"""The turns that a request's messages make."""

from dataclasses import dataclass, field

from camvr.serving.chat_request import ChatMessage
from camvr.serving.pictures import Picture, open_picture
from camvr.serving.refusals import Refusal
from camvr.serving.settings import MAX_CHARACTERS, MAX_IMAGES, MAX_TURN_IMAGES, ServeSettings


@dataclass
class Said:
    """One turn. The last has no answer."""

    question: str = ""
    pictures: list[Picture] = field(default_factory=list)
    answer: str | None = None
    system: str = ""  # the dialogue's system prompt, on its first turn


def _check_size(messages: list[ChatMessage], settings: ServeSettings) -> None:
    turns = 1 + sum(message.role == "assistant" for message in messages)
    pictures = sum(part.type == "image_url" for message in messages for part in message.content)
    for count, most, name in ((turns, settings.max_turns, "turns"), (pictures, MAX_IMAGES, "pictures")):
        if count > most:
            raise Refusal(f"messages: hold {count:,} {name}, and the limit is {most:,}.", param="messages")


async def turns_of(messages: list[ChatMessage], settings: ServeSettings) -> list[Said]:
    """System messages at the start are the system prompt. All else between two answers is one turn, a greeting too."""
    _check_size(messages, settings)
    turns = [Said()]
    opening = next((number for number, one in enumerate(messages) if one.role in ("user", "assistant")), len(messages))
    for number, message in enumerate(messages):
        turn, texts, where = turns[-1], [], f"messages.{number}"
        for place, part in enumerate(message.content):
            param = f"{where}.content.{place}"
            if part.type == "text" and part.text is not None:
                texts.append(part.text.strip())
            elif part.type == "image_url" and part.image_url and message.role != "assistant":
                turn.pictures.append(await open_picture(part.image_url.url, param, settings))
            else:
                raise Refusal(f"{param}: needs its {part.type}, and an assistant's must be text.", param=param)
        if number < opening:
            turn.system = "\n".join(filter(None, [turn.system, *texts]))
        elif message.role != "assistant" or number == opening:
            turn.question = "\n".join(filter(None, [turn.question, *texts]))
        elif turn.question or turn.pictures:
            turn.answer = "\n".join(texts)
            turns.append(Said())
        else:
            raise Refusal(f"{where}: an assistant's message must follow a user's text or picture.", param=where)
        if len(turn.pictures) > MAX_TURN_IMAGES:
            raise Refusal(f"{where}: brings its turn to over {MAX_TURN_IMAGES} pictures, the limit.", param=where)
        if max(len(turn.system), len(turn.question), len(turn.answer or "")) > MAX_CHARACTERS:
            raise Refusal(f"{where}: is over {MAX_CHARACTERS:,} characters, the limit.", param=where)
    if not (turns[-1].question or turns[-1].pictures) or messages[-1].role == "assistant":
        raise Refusal("messages: must end with a user's message that holds some text or a picture.", param="messages")
    return turns
