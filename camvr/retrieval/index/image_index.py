"""An index, opened for searching by inner product. Equal scores go to the earlier row.

Shape legend:
    q: queries    d: the width of a vector    s: slots    k: results
"""

import logging
import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from camvr.encoders.base import Encoder, EncoderIdentity
from camvr.encoders.families import load_encoder
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath
from camvr.retrieval.index import approximate
from camvr.retrieval.index.store import Manifest, Snapshot, Table, content_of

Ranking = tuple[np.ndarray, np.ndarray]  # scores (k,), rows (k,)

_SCORES_AT_ONCE = 2**25
_FEW_QUERIES = 8
_NUMBERS_PER_THREAD = 2**22  # fewer do not pay for starting one
_SAMPLE_STEP = 16
_GROUP, _BLOCK = 32, 1024  # slots; a block's scores stay in the processor's cache
_ROUNDING = 1e-5
_CANDIDATES = 1000
_CANDIDATES_PER_RESULT = 20

logger = logging.getLogger(__name__)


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


class Hit(NamedTuple):
    path: str  # absolute
    score: float


def load_recorded(manifest: Manifest, folder: Path, name: StrPath | None, **loading: Any) -> Encoder:
    """The encoder that made a store, from where the store says or from `name`."""
    recorded = manifest.encoder
    if name is not None and str(name) != recorded.name:
        encoder = load_encoder(name, **loading)
    else:
        try:
            encoder = load_encoder(recorded.name, **{"revision": recorded.revision, **loading})
        except InputError as error:
            raise InputError(
                f"{folder}: its encoder does not load. {error} If it has moved, pass --encoder."
            ) from error
    manifest.require_encoder(encoder.identity, folder)
    return encoder


def key_under(root: Path, path: StrPath) -> str | None:
    """The key that this path would have, whether or not it leads to the root through a link."""
    given = Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100  (resolving would leave a linked folder)
    for parent in given.parents:
        if parent == root:
            return given.relative_to(root).as_posix()
    real = Path(os.path.realpath(given.parent), given.name)
    return real.relative_to(root).as_posix() if real.is_relative_to(root) else None


class ImageIndex:
    """The index as it was when it was opened, whatever is written later. Threads may share it."""

    def __init__(self, stored: Snapshot) -> None:
        if stored.manifest.root is None:
            raise InputError(f"{stored.folder}: is a cache of embeddings, not an index. Make one with `camvr index`.")
        if stored.table is None:
            raise InputError(f"{stored.folder}: is not finished. Let `camvr index` end, or run it again to resume.")
        self._stored, self._table = stored, stored.table
        self.folder, self.root = stored.folder, Path(stored.manifest.root)
        self.encoder: EncoderIdentity = stored.manifest.encoder

    @classmethod
    def open(cls, folder: StrPath) -> "ImageIndex":
        if (stored := Snapshot.open(Path(folder).expanduser().absolute())) is None:
            raise InputError(f"{folder}: is not an index. Make one with `camvr index DIR --out INDEX`.")
        return cls(stored)

    def __len__(self) -> int:
        return len(self._table)

    @property
    def keys(self) -> list[str]:
        """Each row's path from the root, with forward slashes."""
        return self._table.keys

    def path(self, row: int) -> str:
        return str(self.root / self._table.key(row))

    def vectors(self, rows: ArrayLike | slice) -> np.ndarray:
        """(rows, d), a copy."""
        return self._stored.vectors[self._table.slots[rows if isinstance(rows, slice) else np.asarray(rows, np.int64)]]

    def rows_of(self, path: StrPath) -> list[int]:
        """The rows that are this file, under its own name or through links. A copy is another file."""
        path, records = Path(path).expanduser(), self._stored.records
        key = key_under(self.root, path)
        if key is not None and (named := self._table.find(key)) is not None:
            rows, slots = {named}, self._table.slots[[named]]
        elif os.path.isfile(path) and os.access(path, os.R_OK):  # noqa: PTH113  (it never raises)
            rows, slots = set(), records["slot"][records["content"] == np.void(content_of(path))]
        else:
            return []
        for row in np.flatnonzero(np.isin(self._table.slots, slots)).tolist():
            with suppress(OSError):
                if path.samefile(self.path(row)):
                    rows.add(row)
        return sorted(rows)

    def require_encoder(self, identity: EncoderIdentity) -> None:
        self._stored.manifest.require_encoder(identity, self.folder)

    def load_encoder(self, name: StrPath | None = None, **loading: Any) -> Encoder:
        """The index's own. `name` says where it is, if it has moved."""
        return load_recorded(self._stored.manifest, self.folder, name, **loading)

    def search(self, queries: ArrayLike, top: int, *, exact: bool | None = None) -> tuple[np.ndarray, np.ndarray]:
        """queries (q, d) -> scores (q, k) and rows (q, k), best first, where k = min(top, len(self)).

        By default it is approximate if the index has a faiss file. The scores are true inner products either way.
        `exact=True` never uses faiss, and `exact=False` is an error without it.
        """
        queries = np.ascontiguousarray(queries, np.float32)
        if queries.ndim != 2 or queries.shape[1] != self.encoder.dim:
            raise InputError(f"Queries must have the shape (queries, {self.encoder.dim}), not {queries.shape}.")
        if not np.isfinite(queries).all():
            raise InputError("A query's vector holds NaN or infinity. If the model runs in float16, use float32.")
        if top < 1:
            raise InputError(f"top must be 1 or more, not {top}.")
        top = min(top, len(self))
        codes = None if exact else self._codes if exact is False else self._codes_if_usable
        arguments = self._stored.vectors, self._table, queries, top
        rankings = exact_search(*arguments) if codes is None else approximate_search(codes, *arguments)
        scores, rows = np.empty((len(queries), top), np.float32), np.empty((len(queries), top), np.int64)
        for number, ranking in enumerate(rankings):
            scores[number], rows[number] = ranking
        return scores, rows

    @cached_property
    def _codes(self) -> Any:
        return approximate.load(self._stored)

    @cached_property
    def _codes_if_usable(self) -> Any:
        if self._stored.manifest.faiss or len(self) >= approximate.APPROXIMATE_FROM:
            try:
                return self._codes
            except InputError as error:
                logger.warning("%s Until then, searches are exact, and slower.", error)
        return None
