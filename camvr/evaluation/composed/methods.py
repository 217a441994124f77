"""Turns queries into vectors by one method, and ranks with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from tqdm import trange

from camvr.backbones.encoders import Encoder
from camvr.data.composed import Query, Split
from camvr.errors import InputError
from camvr.evaluation.composed.inputs import shown
from camvr.evaluation.composed.ranking import Ranker
from camvr.metrics.tasks.rankings import Ranking
from camvr.retrieval.blend import blend
from camvr.retrieval.composed import composed_rounds
from camvr.retrieval.maqiu import MaqiuModel
from camvr.retrieval.maqiu.gallery import Gallery
from camvr.retrieval.reasoning import Change, Reasoner, Reasoning

_BATCH_SIZE = 32


@dataclass(frozen=True)
class Result:
    query: Query
    ranking: Ranking
    reasoning: Reasoning | None  # None for a baseline
    pieces: int  # in how many the encoder read the text, if it read one

    @property
    def failure(self) -> str | None:
        return self.reasoning.failure if self.reasoning else None

    def best(self, count: int) -> list[tuple[str, bool]]:
        """The first pictures, and whether each counts as right."""
        query, (gallery, places) = self.query, self.ranking
        if gallery is not None:
            return [(name, name in query.targets) for name in gallery[:count]]
        return [(query.candidates[place], place == 0) for place in (places or ())[:count]]

    def to_dict(self) -> dict[str, Any]:
        query = self.query
        return {
            **{key: getattr(query, key) for key in ("id", "reference", "text", "targets", "kinds")},
            "reasoning": self.reasoning and self.reasoning.to_dict(),
            "pieces": self.pieces,
            "results": [name for name, _ in self.best(10)],
        }


def reason(reasoner: Reasoner, split: Split) -> list[Reasoning]:
    changes = [Change(partial(shown, split.pictures[query.reference]), query.text) for query in split.queries]
    return reasoner.reason(changes)


@torch.no_grad()
def _last_queries(head: MaqiuModel, ranker: Ranker, dialogues: Sequence[Sequence[str]]) -> np.ndarray:
    gallery = Gallery(torch.from_numpy(ranker.vectors[: len(ranker.split.gallery) or None]).to(head.encoder.device))
    found: list[np.ndarray] = []
    for start in trange(0, len(dialogues), _BATCH_SIZE, desc="Encoding texts", unit="batch", delay=2):
        batch = dialogues[start : start + _BATCH_SIZE]
        queries = head(batch, gallery).queries.cpu().numpy()
        found += [own[len(rounds) - 1] for own, rounds in zip(queries, batch, strict=True)]
    return np.reshape(found, (-1, head.encoder.dim))


def search(
    encoder: Encoder,
    ranker: Ranker,
    weight: float,
    reasonings: Sequence[Reasoning] | None,
    head: MaqiuModel | None = None,
) -> list[Result]:
    """With each query's target description, or without `reasonings` its own text. `weight` is the reference's share.

    A `head` denies what each change takes away, as in `composed_search`.
    """
    queries, references = ranker.split.queries, ranker.references()
    texts = [one.target_description for one in reasonings] if reasonings else [query.text for query in queries]
    read = {row: text for row, text in enumerate(texts) if text and weight < 1}
    vectors = np.zeros_like(references)
    if head is None:
        vectors[list(read)] = encoder.embed_texts(list(read.values()))
    else:
        vectors[list(read)] = _last_queries(
            head, ranker, [composed_rounds(read[row], queries[row].text) for row in read]
        )
    if not np.isfinite(vectors).all():
        raise InputError(f"{encoder.identity.name}: gives embeddings that are not finite. Try --dtype float32.")
    return [
        Result(
            query,
            ranking if texts[row] else ranker.miss(query),
            reasonings[row] if reasonings else None,
            len(encoder.pieces(read[row])) if row in read else 0,
        )
        for row, (query, ranking) in enumerate(
            zip(queries, ranker.rank(blend(vectors, references, weight)), strict=True)
        )
    ]
