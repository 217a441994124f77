"""Puts the server together, and runs it."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from camvr.errors import InputError
from camvr.serving.chat_routes import Answerer, chat_routes
from camvr.serving.guard import Guard
from camvr.serving.refusals import Refusal
from camvr.serving.search_routes import search_routes
from camvr.serving.searcher import Searcher
from camvr.serving.settings import ServeSettings

_CLOSING_SECONDS = 5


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
