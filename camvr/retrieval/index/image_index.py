"""An index, opened for searching."""

import logging
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from camvr.backbones.encoders import Encoder, EncoderIdentity, load_encoder
from camvr.errors import InputError
from camvr.files import StrPath
from camvr.retrieval.index import approximate
from camvr.retrieval.index.entries import content_of
from camvr.retrieval.index.manifest import Manifest
from camvr.retrieval.index.search import approximate_search, exact_search
from camvr.retrieval.index.snapshot import Snapshot

logger = logging.getLogger(__name__)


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
