"""Answers from a model that camvr runs, in OpenAI's shapes."""

import asyncio
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse, StreamingResponse

from camvr.dialogue.model import CamvrModel
from camvr.serving.batcher import Batcher, Ending, Event, Job
from camvr.serving.chat_request import ChatRequest, ModelRequest
from camvr.serving.refusals import Refusal, event_of
from camvr.serving.settings import DEFAULT_TOKENS, MODEL_TOKENS, ServeSettings
from camvr.serving.turns import Conversation


async def _chunks(events: AsyncIterator[Any], head: dict[str, Any], *, with_usage: bool) -> AsyncIterator[str]:
    def chunk(delta: dict[str, str], finish_reason: str | None = None, **more: Any) -> str:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return event_of(head | {"choices": [choice]} | more)

    yield chunk({"role": "assistant", "content": ""})
    try:
        async for event in events:
            if isinstance(event, Ending):
                yield chunk({}, event.finish_reason, camvr=event.details)
                if with_usage:
                    yield event_of(head | {"choices": [], "usage": event.usage})
            else:
                yield chunk({"content": event})
    except Refusal as refusal:
        yield event_of(refusal.body())
    yield "data: [DONE]\n\n"


class Completions:
    """While it runs, nothing else may use the model."""

    request_type: type[ChatRequest] = ModelRequest

    def __init__(self, model: CamvrModel, name: str, settings: ServeSettings) -> None:
        self.name, self.settings, self.batcher = name, settings, Batcher(model, settings)
        self._vocabulary = len(model.backbone.tokenizer)
        if model.encoders and settings.has_several_keys:
            model.encoders.keep_nothing()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with self.batcher.running():
            yield

    def status(self) -> dict[str, int]:
        return self.batcher.status()

    async def respond(self, http: Request, request: ModelRequest, body: dict[str, Any], said: Conversation) -> Response:
        request.require_possible(self._vocabulary)
        if said.turns[-1].answering:
            raise Refusal.nothing_asked()
        events = self._events(http, request, said)
        await anext(events)  # until then, a refusal can still have its own status
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": self.name}
        if request.stream:
            with_usage = bool(request.stream_options and request.stream_options.include_usage)
            chunks = _chunks(events, head | {"object": "chat.completion.chunk"}, with_usage=with_usage)
            return StreamingResponse(chunks, media_type="text/event-stream")
        *pieces, ending = [event async for event in events]
        message = {"role": "assistant", "content": "".join(pieces), "refusal": None}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": ending.finish_reason}
        whole = {"object": "chat.completion", "choices": [choice], "usage": ending.usage, "camvr": ending.details}
        return JSONResponse(head | whole)

    async def _events(self, http: Request, request: ModelRequest, said: Conversation) -> AsyncIterator[Any]:
        """Pieces of text, and then the `Ending`. The job stops when the client goes."""
        queue, loop = asyncio.Queue[Event](), asyncio.get_running_loop()

        def emit(event: Event) -> None:
            loop.call_soon_threadsafe(queue.put_nowait, event)

        job = Job(
            request, said, min(request.most_tokens or DEFAULT_TOKENS, self.settings.max_tokens or MODEL_TOKENS), emit
        )

        async def watch() -> None:
            await http.receive()  # the body has been read, so this can only be a disconnect
            job.is_cancelled = True
            queue.put_nowait(Refusal("The client has gone.", status=499))

        watching = asyncio.create_task(watch())
        self.batcher.submit(job)
        try:
            while isinstance(event := await queue.get(), str):
                yield event
            if isinstance(event, Exception):
                raise Refusal.of(event)
            yield event
        finally:
            job.is_cancelled = True
            watching.cancel()
