"""The best rows for each query, by inner product. Equal scores go to the earlier row.

Shape legend:
    q: queries    d: the width of a vector    s: slots    k: results
"""

import math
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
_GROUP, _BLOCK = 32, 1024  # slots; a block's scores stay in the processor's cache
_ROUNDING = 1e-5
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


def _group_maxima(vectors: np.ndarray, is_used: np.ndarray, queries: np.ndarray, group: int) -> np.ndarray:
    """(q, s / group): the best score in each run of `group` slots."""
    maxima = np.empty((math.ceil(len(vectors) / group), len(queries)), np.float32)
    size = _BLOCK // group * group
    scores = np.empty((size, len(queries)), np.float32)
    for start in range(0, len(vectors), size):
        count = len(block := vectors[start : start + size])
        np.matmul(block, queries.T, out=scores[:count])
        scores[count:] = scores[:count][~is_used[start : start + size]] = -np.inf
        own = maxima[start // group : (start + size) // group]
        scores.reshape(-1, group, len(queries))[: len(own)].max(axis=1, out=own)
    return np.ascontiguousarray(maxima.T)


def _best_among(vectors: np.ndarray, table: Table, rows: np.ndarray, query: np.ndarray, top: int) -> Ranking:
    scores, best = _best(np.vecdot(vectors[table.slots[rows]], query), top)
    return scores, rows[best]


def exact_search(vectors: np.ndarray, table: Table, queries: np.ndarray, top: int) -> Iterator[Ranking]:
    """vectors (s, d), queries (q, d). Many queries share one pass, which finds the few groups to score again."""
    if len(queries) <= _FEW_QUERIES:
        yield from (_best(scores.take(table.slots), top) for scores in _scores(vectors, queries))
        return
    is_used = np.bincount(table.slots, minlength=len(vectors)) > 0
    group = max(1, min(_GROUP, len(vectors) // (_GROUP * top)))
    step = max(1, min(_BLOCK, _SCORES_AT_ONCE * group // len(vectors)))
    for start in range(0, len(queries), step):
        block = queries[start : start + step]
        for query, maxima in zip(block, _group_maxima(vectors, is_used, block, group), strict=True):
            bar = np.partition(maxima, -min(top, len(maxima)))[-min(top, len(maxima))]
            groups = np.flatnonzero(~(maxima < bar - _ROUNDING * np.linalg.norm(query)))
            if len(groups) * group > max(_BLOCK, len(vectors) // 4):  # so many tie that copying them would cost more
                yield from exact_search(vectors, table, query[None], top)
            else:
                rows = table.rows_at((groups[:, None] * group + np.arange(group)).ravel())
                yield _best_among(vectors, table, rows, query, top)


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
                yield _best_among(vectors, table, rows, query, top)
