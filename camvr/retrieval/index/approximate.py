"""An inverted file of compressed vectors, in which faiss finds candidates that are then scored exactly.

A text's embedding lies far from every picture's, so its best pictures are spread over many cells, and a search visits
far more of them than one by a picture would need.
"""

import io
import logging
import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import trange

from camvr.plumbing.errors import InputError
from camvr.retrieval.index.store import Damaged, Manifest, Part, Snapshot

logger = logging.getLogger(__name__)

APPROXIMATE_FROM = 100_000  # pictures
_MAX_CODES = 256  # to a vector: faiss adds up their 8-bit scores in 16 bits
_CODE_BITS = 4
_ROWS_PER_CELL = 48  # in training
_LEAST_TRAINING_ROWS = 4096
_LEAST_SCANNED = 40_000  # up to here every cell is visited, and past it the count grows as a power of the size
_GROWTH = 0.5
_ADDED_ROWS = 16_384


def require_faiss() -> Any:
    try:
        import faiss
    except ImportError as error:
        raise InputError("Approximate search needs faiss. Install it: pip install faiss-cpu.") from error
    return faiss


def load(stored: Snapshot) -> Any:
    """The faiss index, whose ids are the first slots."""
    faiss, part = require_faiss(), stored.manifest.faiss
    if part is None:
        raise InputError(
            f"{stored.folder}: has no faiss file. Run `camvr index` again, with --approximate if the index holds "
            f"under {APPROXIMATE_FROM:,} pictures."
        )
    if stored.faiss is None:
        raise Damaged(stored.folder / part.file)
    content, position = part.verify(stored.folder, stored.faiss), 0

    def read(size: int) -> bytes:
        nonlocal position
        position += size
        return content[position - size : position].tobytes()

    return faiss.read_index(faiss.PyCallbackIOReader(read))


def _trained(vectors: np.ndarray) -> Any:
    faiss, dim = require_faiss(), vectors.shape[1]
    width = math.ceil(dim / _MAX_CODES)
    codes = math.ceil(dim / width)
    cells = max(1, min(round(2 * math.sqrt(len(vectors))), len(vectors) // _ROWS_PER_CELL))
    lists = faiss.index_factory(codes * width, f"IVF{cells},PQ{codes}x{_CODE_BITS}fsr", faiss.METRIC_INNER_PRODUCT)
    lists.cp.min_points_per_centroid = lists.pq.cp.min_points_per_centroid = 1  # or a small index prints warnings
    # A few dimensions of an embedding are much larger than the rest. The rotation shares them among the codes.
    index = faiss.IndexPreTransform(faiss.RandomRotationMatrix(dim, codes * width), lists)
    count = min(max(len(vectors), 2**_CODE_BITS), max(_LEAST_TRAINING_ROWS, _ROWS_PER_CELL * cells))
    index.train(vectors[np.linspace(0, len(vectors) - 1, count).astype(np.int64)])
    return index


def updated(stored: Snapshot) -> Manifest:
    """The manifest with a faiss file that covers every slot. Only new slots are coded, until the store has doubled."""
    manifest, count, index = stored.manifest, len(stored.vectors), None
    try:
        faiss = require_faiss()
    except InputError as error:
        logger.warning("%s Until then, searches are exact, and slower.", error)
        return manifest
    if manifest.faiss and count <= 2 * manifest.faiss_trained_at:
        with suppress(Damaged):
            index = load(stored)
    if index is None or faiss.try_extract_index_ivf(index) is None:  # format 1 has codes and no cells
        index, manifest = _trained(stored.vectors), replace(manifest, faiss_trained_at=count)
    elif index.ntotal == count:
        return manifest
    for start in trange(index.ntotal, count, _ADDED_ROWS, desc="Compressing", unit="block", delay=2):
        index.add(stored.vectors[start : start + _ADDED_ROWS])
    lists = faiss.extract_index_ivf(index)
    lists.nprobe = math.ceil(lists.nlist * min(1, _LEAST_SCANNED / count) ** (1 - _GROWTH))  # kept in the file
    content = io.BytesIO()
    faiss.write_index(index, faiss.PyCallbackIOWriter(content.write))
    return replace(manifest, faiss=Part.write(stored.folder, "faiss", count, [content.getbuffer()]))
