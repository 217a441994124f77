"""The best rows for each query, by inner product. Equal scores go to the earlier row.

Shape legend:
    q: queries    d: the width of a vector    s: slots    k: results
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from camvr.errors import InputError
from camvr.retrieval.index.table import Table

Ranking = tuple[np.ndarray, np.ndarray]  # scores (k,), rows (k,)

_SCORES_AT_ONCE = 2**25
_CANDIDATES = 1000
_CANDIDATES_PER_RESULT = 20


def _best(scores: np.ndarray, top: int) -> Ranking:
    highest = np.partition(scores, -top)[-top:]  # NaN counts as highest
    if np.isnan(highest).any():
        raise InputError("The index holds vectors that are not numbers. Delete it, and run `camvr index` again.")
    places = np.flatnonzero(scores >= highest[0])  # with every tie, of which a partition keeps any
    places = places[np.argsort(-scores[places], kind="stable")[:top]]
    return scores[places], places


def exact_search(vectors: np.ndarray, table: Table, queries: np.ndarray, top: int) -> Iterator[Ranking]:
    """vectors (s, d), queries (q, d)"""
    step = max(1, _SCORES_AT_ONCE // len(vectors))
    for start in range(0, len(queries), step):
        for scores in queries[start : start + step] @ vectors.T:
            yield _best(scores.take(table.slots), top)


def approximate_search(
    codes: Any, vectors: np.ndarray, table: Table, queries: np.ndarray, top: int
) -> Iterator[Ranking]:
    """`codes` is a faiss index of the first slots. Any later ones are always candidates."""
    wanted = min(max(_CANDIDATES, _CANDIDATES_PER_RESULT * top), codes.ntotal)
    uncoded, step = np.arange(codes.ntotal, len(vectors)), max(1, _SCORES_AT_ONCE // 4 // wanted)
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        for query, found in zip(block, codes.search(block, wanted)[1], strict=True):
            rows = table.rows_at(np.concatenate([found[found >= 0], uncoded]))
            if len(rows) < max(top, wanted // 2):  # most of the pictures near this query have been deleted
                yield from exact_search(vectors, table, query[None], top)
            else:
                slots, places = np.unique(table.slots[rows], return_inverse=True)  # so that copies tie
                scores, best = _best((vectors[slots] @ query)[places], top)
                yield scores, rows[best]
