"""Search by conversation and from a picture, and the pictures that they find."""

import asyncio
import json
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from camvr.encoders.base import check_text
from camvr.plumbing.cache import ByteCache
from camvr.plumbing.errors import InputError
from camvr.plumbing.images import encode, load_image, thumbnail
from camvr.retrieval.composed import ComposedResult, UnusableReply, composed_search
from camvr.retrieval.index import Hit, ImageIndex
from camvr.retrieval.maqiu import MaqiuModel, SearchResult
from camvr.retrieval.reasoning import Reasoner
from camvr.retrieval.reasoning.records import PARTS
from camvr.serving.pictures import Picture, open_picture
from camvr.serving.refusals import Closed, Refusal, UntilClientGoes, read_json, validated
from camvr.serving.settings import MAX_RESULTS, MAX_ROUNDS, MAX_SEARCHES, ServeSettings
from camvr.serving.states import key_after

_KEPT_BYTES, _RESULT_BYTES = 2**26, 2**16  # the second is for the hits and the texts
_PICTURE_SIDE = 768

logger = logging.getLogger(__name__)


def _result_parts(result: SearchResult) -> Iterator[tuple[object, int]]:
    state = result.state
    yield result, _RESULT_BYTES + sum(map(len, state.rounds))
    yield from ((one, one.nbytes) for one in (*state.carried, state.seen, state.reference) if one is not None)


@dataclass
class Searcher:
    """Clients send all the rounds each time, so the latest results are kept. For one thread."""

    index: ImageIndex
    model: MaqiuModel
    reasoner: Reasoner
    _kept: ByteCache[SearchResult] = field(default_factory=lambda: ByteCache(_KEPT_BYTES, _result_parts))

    def path(self, row: int) -> str:
        if not 0 <= row < len(self.index):
            raise Refusal(f"The index has no picture {row}.", status=404)
        return self.index.path(row)

    def gone(self, path: str) -> Refusal:
        name = Path(path).relative_to(self.index.root).as_posix()
        return Refusal(f"{name} was moved or changed after it was indexed. Run `camvr index` again.", status=404)

    def run(
        self, caller: str, rounds: Sequence[str], top: int, reference: str | Picture | None, weight: float
    ) -> dict[str, Any]:
        for text in rounds:
            check_text(text)
        origin = reference.digest if isinstance(reference, Picture) else reference or ""
        key, results = key_after(b"", caller, origin, str(weight), str(top)), list[SearchResult]()
        for text in rounds:
            result = self._kept.get(key := key_after(key, text))
            if result is None and reference and not results:
                result = self._compose(reference, text, top, weight)
            result = result or self.model.search(self.index, text, results[-1].state if results else None, top=top)
            results.append(self._kept.put(key, result))
        body: dict[str, Any] = {"results": list(map(self._describe, results[-1].hits))}
        if isinstance(first := results[0], ComposedResult):
            body["reasoning"] = {part: getattr(first.reasoning, part) for part in PARTS}
        return body

    def _compose(self, reference: str | Picture, change: str, top: int, weight: float) -> ComposedResult:
        picture = reference.decoded() if isinstance(reference, Picture) else reference
        if isinstance(reference, str):
            try:
                load_image(reference)
            except InputError as error:  # or the reasoner would get the blame
                raise self.gone(reference) from error
        try:
            return composed_search(
                self.model, self.index, self.reasoner, picture, change, top=top, reference_weight=weight
            )
        except UnusableReply as error:
            logger.warning("%s", error)
            raise Refusal(
                "The reasoner gave no description to search for. Reword the change. The server's log has the cause."
            ) from error
        except InputError as error:  # it names the operator's paths and addresses
            logger.error("A composed search failed: %s", error)
            raise Refusal("The reasoner could not answer. The server's log has the cause.", status=502) from error

    def _describe(self, hit: Hit) -> dict[str, Any]:
        row = next(row for row in self.index.rows_of(hit.path) if self.index.path(row) == hit.path)
        name = Path(hit.path).relative_to(self.index.root).as_posix()
        return {"id": row, "path": name, "score": hit.score, "url": f"/v1/pictures/{row}"}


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
        return Response(encode(small), media_type="image/jpeg")

    return router
