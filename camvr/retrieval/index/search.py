"""The best rows for each query, by inner product. Equal scores go to the earlier row.

Shape legend:
    q: queries    d: the width of a vector    s: slots    k: results
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from camvr.errors import InputError
from camvr.retrieval.index.table import Table

Ranking = tuple[np.ndarray, np.ndarray]  # scores (k,), rows (k,)

_SCORES_AT_ONCE = 2**25
_FEW_QUERIES = 8
_NUMBERS_PER_THREAD = 2**22  # fewer do not pay for starting one
_SAMPLE_STEP = 16
_CANDIDATES = 1000
_CANDIDATES_PER_RESULT = 20


def _best(scores: np.ndarray, top: int) -> Ranking:
    # The best of a sample bound the best of all from below, and leave few scores to sort. Every tie stays in.
    sample = scores[:: max(1, min(_SAMPLE_STEP, len(scores) // (_SAMPLE_STEP * top)))]
    places = np.flatnonzero(~(scores < np.partition(sample, -top)[-top]))
    if np.isnan(kept := scores[places]).any():
        raise InputError("The index holds vectors that are not numbers. Delete it, and run `camvr index` again.")
    places = places[np.argsort(-kept, kind="stable")[:top]]
    return scores[places], places


def _scores(vectors: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """(q, s). For a few queries, plain dot products are quicker than OpenBLAS's matrix routines."""
    if len(queries) > _FEW_QUERIES:
        return queries @ vectors.T
    scores = np.empty((len(vectors), len(queries)), np.float32)
    threads = max(1, min(torch.get_num_threads(), vectors.size // _NUMBERS_PER_THREAD))
    shares, outs = np.array_split(vectors[:, None], threads), np.array_split(scores, threads)

    def fill(number: int) -> None:
        np.vecdot(shares[number], queries, out=outs[number])

    with ThreadPoolExecutor(threads) as pool:
        others = pool.map(fill, range(1, threads))
        fill(0)
        list(others)  # for their exceptions
    return np.ascontiguousarray(scores.T)


def exact_search(vectors: np.ndarray, table: Table, queries: np.ndarray, top: int) -> Iterator[Ranking]:
    """vectors (s, d), queries (q, d)"""
    step = max(1, _SCORES_AT_ONCE // len(vectors))
    for start in range(0, len(queries), step):
        for scores in _scores(vectors, queries[start : start + step]):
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
                scores, best = _best(np.vecdot(vectors[table.slots[rows]], query), top)
                yield scores, rows[best]
