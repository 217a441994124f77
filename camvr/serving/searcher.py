"""Runs a search from all of its rounds."""

import logging
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from camvr.backbones.encoders.base import check_text
from camvr.data import load_image
from camvr.errors import InputError
from camvr.retrieval.composed import ComposedResult, UnusableReply, composed_search
from camvr.retrieval.index import Hit, ImageIndex
from camvr.retrieval.maqiu import MaqiuModel, SearchResult
from camvr.retrieval.reasoning import Reasoner
from camvr.retrieval.reasoning.records import PARTS
from camvr.serving.pictures import Picture
from camvr.serving.refusals import Refusal
from camvr.serving.states import key_after

_KEPT_ROUNDS = 128

logger = logging.getLogger(__name__)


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
            result = self._kept.pop(key := key_after(key, text), None)
            if result is None and reference and not results:
                result = self._compose(reference, text, top, weight)
            result = result or self.model.search(self.index, text, results[-1].state if results else None, top=top)
            results.append(result)
            self._kept[key] = result
            if len(self._kept) > _KEPT_ROUNDS:
                self._kept.popitem(last=False)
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
