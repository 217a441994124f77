"""Exact search beside faiss's flat index."""

from collections.abc import Iterator

import numpy as np

from camvr.plumbing.files import scratch_folder
from camvr.retrieval.index import ImageIndex
from eval.benchmarks import index_scale
from eval.benchmarks.speed.timing import Figure, Rival, race

_SIZE, _DIM = 50_000, 768


def measure(repeats: int) -> Iterator[Figure]:
    space, folder = index_scale.Space(_DIM), scratch_folder() / "index"
    index_scale.add(folder, _DIM, space.pictures(_SIZE))
    index = ImageIndex.open(folder)

    def rival(method: str, batches: np.ndarray) -> Rival:
        search = index_scale.searcher(index, method)
        return lambda _: [search(batch) for batch in batches]

    for work, shape in (("20 queries, one by one", (20, 1, _DIM)), ("200 queries at once", (1, 200, _DIM))):
        batches = space.queries(shape[0] * shape[1]).reshape(shape)
        laps = race({method: rival(method, batches) for method in ("exact", "faiss flat")}, repeats, "Searching")
        yield Figure(
            f"Searching {_SIZE:,} pictures, {work}", "faiss flat", laps["exact"].whole, laps["faiss flat"].whole
        )
