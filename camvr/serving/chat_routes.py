"""`/v1/chat/completions` and `/v1/models`."""

import time
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from starlette.concurrency import run_in_threadpool

from camvr.serving.chat_request import ChatRequest
from camvr.serving.refusals import Refusal, read_json, validated
from camvr.serving.settings import ServeSettings
from camvr.serving.turns import Conversation, conversation_of


class Answerer(Protocol):
    """A model that camvr runs, or an engine behind the memory."""

    name: str
    request_type: type[ChatRequest]

    def running(self) -> AbstractAsyncContextManager[None]: ...

    def status(self) -> dict[str, int]: ...

    async def respond(self, http: Request, request: Any, body: dict[str, Any], said: Conversation) -> Response: ...


def chat_routes(answerer: Answerer, settings: ServeSettings) -> APIRouter:
    router, name = APIRouter(), answerer.name
    card = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "camvr"}

    def parse(content: bytes, caller: str) -> tuple[ChatRequest, dict[str, Any], Conversation]:
        request = validated(answerer.request_type, body := read_json(content, settings.max_values))
        return request, body, conversation_of(request, body, caller, settings)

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
        return await answerer.respond(http, *await run_in_threadpool(parse, await http.body(), http.scope["caller"]))

    return router
