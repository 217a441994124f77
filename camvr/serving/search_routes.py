"""Search by conversation and from a picture, and the pictures that they find."""

import asyncio
import io
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from camvr.data.pages import thumbnail
from camvr.errors import InputError
from camvr.serving.disconnects import UntilClientGoes
from camvr.serving.pictures import Picture, open_picture
from camvr.serving.refusals import Closed, Refusal, read_json, validated
from camvr.serving.searcher import Searcher
from camvr.serving.settings import MAX_RESULTS, MAX_ROUNDS, MAX_SEARCHES, ServeSettings

_PICTURE_SIDE = 768


class SearchRequest(Closed):
    rounds: list[str] = Field(min_length=1, max_length=MAX_ROUNDS)
    top: int = Field(10, ge=1, le=MAX_RESULTS)


class ComposedRequest(SearchRequest):
    reference: Annotated[int, Field(strict=True)] | str  # a result's id, or a picture's URL
    reference_weight: float = Field(0.0, ge=0, le=1)


def search_routes(searcher: Searcher, settings: ServeSettings) -> APIRouter:
    router, worker = APIRouter(), ThreadPoolExecutor(1, "camvr-search")
    # Bounds of their own, so that slow searches leave room for chat, and large photos are decoded a few at a time.
    places, painters = asyncio.Semaphore(MAX_SEARCHES), ThreadPoolExecutor(2, "camvr-pictures")

    def parse(kind: type[SearchRequest], content: bytes) -> tuple[SearchRequest, str | Picture | None, float]:
        request = validated(kind, read_json(content, settings.max_values))
        if not isinstance(request, ComposedRequest):
            return request, None, 0.0
        given = request.reference
        reference = searcher.path(given) if isinstance(given, int) else open_picture(given, "reference", settings)
        return request, reference, request.reference_weight

    async def answer(kind: type[SearchRequest], http: Request) -> Response:
        request, reference, weight = await run_in_threadpool(parse, kind, await http.body())
        asked = (http.scope["caller"], request.rounds, request.top, reference, weight)

        async def work(scope: Scope, receive: Receive, send: Send) -> None:
            if places.locked():
                raise Refusal.queue_full()
            async with places:
                body = await asyncio.wrap_future(worker.submit(searcher.run, *asked))
            # Escaped, as a file's name may not be UTF-8.
            await Response(json.dumps(body), media_type="application/json")(scope, receive, send)

        return UntilClientGoes(work)

    @router.post("/v1/search")
    async def search(http: Request) -> Response:
        return await answer(SearchRequest, http)

    @router.post("/v1/search/composed")
    async def composed(http: Request) -> Response:
        return await answer(ComposedRequest, http)

    @router.get("/v1/pictures/{row:int}")
    async def picture(row: int) -> Response:
        """Drawn anew, so that nothing but pixels leaves the file."""
        path = searcher.path(row)
        try:
            small = await asyncio.wrap_future(painters.submit(thumbnail, path, _PICTURE_SIDE))
        except InputError as error:
            raise searcher.gone(path) from error
        small.save(encoded := io.BytesIO(), "JPEG", quality=85, comment=b"")
        return Response(encoded.getvalue(), media_type="image/jpeg")

    return router
