"""Puts requests to the server's batcher, with no HTTP. It needs FastAPI."""

import io
from collections.abc import Sequence
from queue import SimpleQueue

from camvr import CamvrModel
from camvr.serving.batcher import Batcher, Ending, Event, Job
from camvr.serving.chat_request import ModelRequest
from camvr.serving.pictures import Picture
from camvr.serving.settings import ServeSettings
from camvr.serving.turns import Conversation, Message, Said
from eval.benchmarks.speed.subject import PICTURE


def _text(events: SimpleQueue[Event]) -> str:
    text = ""
    while not isinstance(event := events.get(), Ending):
        if isinstance(event, Exception):
            raise event
        text += event
    return text


class Server:
    def __init__(self, model: CamvrModel, batch_size: int) -> None:
        settings = ServeSettings(batch_size=batch_size)
        PICTURE.save(file := io.BytesIO(), "PNG")
        self.batcher, self.picture = Batcher(model, settings), Picture(file.getvalue(), "picture", settings.max_pixels)

    @property
    def largest_batch(self) -> int:
        return self.batcher.status()["largest_batch"]

    def answer(self, questions: Sequence[str], tokens: int) -> list[str]:
        """Each is the first turn of a dialogue about the picture, and all arrive at once."""
        replies = [SimpleQueue[Event]() for _ in questions]
        for question, events in zip(questions, replies, strict=True):
            request = ModelRequest.model_validate({"messages": [{"role": "user", "content": question}]})
            said = Conversation("", [Said([Message("user", question, pictures=[self.picture])])])
            self.batcher.submit(Job(request, said, tokens, events.put))
        with self.batcher.running():
            return list(map(_text, replies))
