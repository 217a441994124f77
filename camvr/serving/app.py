"""Puts the server together, with `/v1/chat/completions` and `/v1/models`, and runs it."""

import socket
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Protocol

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from camvr.plumbing.errors import InputError
from camvr.serving.chat_request import ChatRequest
from camvr.serving.guard import Guard
from camvr.serving.refusals import Refusal, read_json, validated
from camvr.serving.search import Searcher, search_routes
from camvr.serving.settings import ServeSettings
from camvr.serving.turns import Conversation, conversation_of

_CLOSING_SECONDS = 5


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


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        hint = " Search needs `camvr serve --index INDEX`." if request.url.path.startswith("/v1/search") else ""
        error = Refusal(f"{request.method} {request.url.path:.200}: {error.detail}.{hint}", status=error.status_code)
    return Refusal.of(error).response()


def create_app(answerer: Answerer, settings: ServeSettings, searcher: Searcher | None = None) -> Guard:
    """An ASGI application."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with answerer.running():
            yield

    handlers: dict[Any, Any] = dict.fromkeys((InputError, HTTPException, Exception), _refuse)
    app = FastAPI(lifespan=lifespan, openapi_url=None, exception_handlers=handlers)  # its docs page loads from a CDN
    app.include_router(chat_routes(answerer, settings))
    if searcher:
        app.include_router(search_routes(searcher, settings))
    page = StaticFiles(packages=[("camvr.serving", "page")])
    app.mount("/page", page)

    @app.get("/")
    async def front(request: Request) -> Response:
        return await page.get_response("index.html", request.scope)

    @app.get("/health")
    async def health() -> Response:
        offers = {"search": searcher is not None, "needs_key": bool(settings.api_keys)}
        return JSONResponse({"status": "ok", **offers, **answerer.status()})

    return Guard(app, settings)


def listen(host: str, port: int) -> socket.socket:
    try:
        listening = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}, port {port} ({error}). Choose another --host or --port.") from error
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small piece of a stream waits 40 ms
    return listening


def server_for(app: Guard) -> uvicorn.Server:
    config = uvicorn.Config(app, ws="none", log_level="warning", timeout_graceful_shutdown=_CLOSING_SECONDS)
    return uvicorn.Server(config)
