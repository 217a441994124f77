"""`/v1/chat/completions` and `/v1/models`."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse

from camvr.serving.chat_request import ChatRequest
from camvr.serving.engine import Engine
from camvr.serving.job import Ending, Event, Job
from camvr.serving.refusals import Refusal, parse_body
from camvr.serving.settings import ServeSettings
from camvr.serving.turns import turns_of


async def _events(engine: Engine, http: Request, request: ChatRequest, settings: ServeSettings) -> AsyncIterator[Any]:
    """Pieces of text, and then the `Ending`. The job stops when the client goes."""
    queue, loop = asyncio.Queue[Event](), asyncio.get_running_loop()
    most = request.most_tokens(settings)

    def emit(event: Event) -> None:
        loop.call_soon_threadsafe(queue.put_nowait, event)

    job = Job(request, await turns_of(request.messages, settings), most, emit)

    async def watch() -> None:
        await http.receive()  # the body has been read, so this can only be a disconnect
        job.is_cancelled = True
        queue.put_nowait(Refusal("The client has gone.", status=499))

    watching = asyncio.create_task(watch())
    engine.submit(job)
    try:
        while isinstance(event := await queue.get(), str):
            yield event
        if isinstance(event, Exception):
            raise Refusal.of(event)
        yield event
    finally:
        job.is_cancelled = True
        watching.cancel()


async def _chunks(events: AsyncIterator[Any], head: dict[str, Any], *, with_usage: bool) -> AsyncIterator[str]:
    def line(value: dict[str, Any]) -> str:
        return f"data: {json.dumps(value)}\n\n"

    def chunk(delta: dict[str, str], finish_reason: str | None = None, **more: Any) -> str:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return line(head | {"choices": [choice]} | more)

    yield chunk({"role": "assistant", "content": ""})
    try:
        async for event in events:
            if isinstance(event, Ending):
                yield chunk({}, event.finish_reason, camvr=event.details)
                if with_usage:
                    yield line(head | {"choices": [], "usage": event.usage})
            else:
                yield chunk({"content": event})
    except Refusal as refusal:
        yield line(refusal.body())
    yield "data: [DONE]\n\n"


def chat_routes(engine: Engine, name: str, settings: ServeSettings) -> APIRouter:
    router, card = APIRouter(), {"id": name, "object": "model", "created": int(time.time()), "owned_by": "camvr"}

    @router.get("/v1/models")
    async def models() -> Response:
        return JSONResponse({"object": "list", "data": [card]})

    @router.get("/v1/models/{wanted:path}")
    async def model(wanted: str) -> Response:
        if wanted != name:
            raise Refusal(f"This server has one model, {name}.", status=404, code="model_not_found")
        return JSONResponse(card)

    @router.post("/v1/chat/completions")
    async def complete(http: Request) -> Response:
        request = parse_body(ChatRequest, await http.body())
        events = _events(engine, http, request, settings)
        await anext(events)  # until then, a refusal can still have its own status
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(time.time()), "model": name}
        if request.stream:
            with_usage = bool(request.stream_options and request.stream_options.include_usage)
            chunks = _chunks(events, head | {"object": "chat.completion.chunk"}, with_usage=with_usage)
            return StreamingResponse(chunks, media_type="text/event-stream")
        *pieces, ending = [event async for event in events]
        message = {"role": "assistant", "content": "".join(pieces), "refusal": None}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": ending.finish_reason}
        body = {"object": "chat.completion", "choices": [choice], "usage": ending.usage, "camvr": ending.details}
        return JSONResponse(head | body)

    return router
