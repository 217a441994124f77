"""Search by conversation and from a picture, and the pictures that they find."""

import asyncio
import io
import json
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from camvr.data.pages import thumbnail
from camvr.errors import InputError
from camvr.retrieval.composed import ComposedResult, composed_search
from camvr.retrieval.encoders.base import check_text
from camvr.retrieval.index import Hit, ImageIndex
from camvr.retrieval.maqiu import MaqiuModel, SearchResult
from camvr.retrieval.reasoning import Reasoner
from camvr.retrieval.reasoning.records import PARTS
from camvr.serving.chat_request import Closed
from camvr.serving.pictures import Picture, open_picture
from camvr.serving.refusals import Refusal, parse_body
from camvr.serving.settings import MAX_RESULTS, MAX_ROUNDS, ServeSettings
from camvr.serving.states import key_after

_KEPT_ROUNDS = 128
_PICTURE_SIDE = 768


class SearchRequest(Closed):
    rounds: list[str] = Field(min_length=1, max_length=MAX_ROUNDS)
    top: int = Field(10, ge=1, le=MAX_RESULTS)


class ComposedRequest(SearchRequest):
    reference: Annotated[int, Field(strict=True)] | str  # a result's id, or a picture's URL
    reference_weight: float = Field(0.0, ge=0, le=1)


@dataclass
class Searcher:
    """Clients send all the rounds each time, so the latest results are kept. For one thread."""

    index: ImageIndex
    model: MaqiuModel
    reasoner: Reasoner
    _kept: OrderedDict[bytes, SearchResult] = field(default_factory=OrderedDict)

    def path(self, row: int) -> str:
        if not 0 <= row < len(self.index):
            raise Refusal(f"The index has no picture {row}.", status=404)
        return self.index.path(row)

    def run(self, request: SearchRequest, reference: str | Picture | None, weight: float = 0.0) -> dict[str, Any]:
        for text in request.rounds:
            check_text(text)
        origin = reference.digest if isinstance(reference, Picture) else reference or ""
        key, results = key_after(b"", origin, str(weight), str(request.top)), list[SearchResult]()
        for text in request.rounds:
            if result := self._kept.pop(key := key_after(key, text), None):
                pass
            elif results or reference is None:
                result = self.model.search(self.index, text, results[-1].state if results else None, top=request.top)
            else:
                picture = reference.decoded() if isinstance(reference, Picture) else reference
                options: dict[str, Any] = {"top": request.top, "reference_weight": weight}
                result = composed_search(self.model, self.index, self.reasoner, picture, text, **options)
            results.append(result)
            self._kept[key] = result
            if len(self._kept) > _KEPT_ROUNDS:
                self._kept.popitem(last=False)
        body: dict[str, Any] = {"results": list(map(self._describe, results[-1].hits))}
        if isinstance(first := results[0], ComposedResult):
            body["reasoning"] = {part: getattr(first.reasoning, part) for part in PARTS}
        return body

    def _describe(self, hit: Hit) -> dict[str, Any]:
        row = next(row for row in self.index.rows_of(hit.path) if self.index.path(row) == hit.path)
        name = Path(hit.path).relative_to(self.index.root).as_posix()
        return {"id": row, "path": name, "score": hit.score, "url": f"/v1/pictures/{row}"}


def search_routes(searcher: Searcher, settings: ServeSettings) -> APIRouter:
    router, worker = APIRouter(), ThreadPoolExecutor(1, "camvr-search")

    async def answer(request: SearchRequest, reference: str | Picture | None = None, weight: float = 0.0) -> Response:
        body = await asyncio.get_running_loop().run_in_executor(worker, searcher.run, request, reference, weight)
        return Response(json.dumps(body), media_type="application/json")  # escaped, as a file's name may not be UTF-8

    @router.post("/v1/search")
    async def search(http: Request) -> Response:
        return await answer(parse_body(SearchRequest, await http.body()))

    @router.post("/v1/search/composed")
    async def composed(http: Request) -> Response:
        request = parse_body(ComposedRequest, await http.body())
        given = request.reference
        reference = searcher.path(given) if isinstance(given, int) else await open_picture(given, "reference", settings)
        return await answer(request, reference, request.reference_weight)

    @router.get("/v1/pictures/{row:int}")
    def picture(row: int) -> Response:
        """Drawn anew, so that nothing but pixels leaves the file."""
        path = searcher.path(row)
        try:
            thumbnail(path, _PICTURE_SIDE).save(encoded := io.BytesIO(), "JPEG", quality=85, comment=b"")
        except InputError as error:
            raise Refusal(f"Picture {row} is gone or unreadable. Run `camvr index` again.", status=404) from error
        return Response(encoded.getvalue(), media_type="image/jpeg")

    return router
