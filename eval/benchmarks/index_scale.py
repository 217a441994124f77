"""Latency, memory and recall of the index at scale, beside faiss's flat index, as a Markdown table.

    python -m eval.benchmarks.index_scale --like photos.index --captions captions_val2017.json

The large sets are drawn around the embeddings of real pictures, and the queries are real captions. Without --like,
both are synthetic. The vectors go through the code that `camvr index` stores with, and each way of searching is
measured in a fresh process. Memory is read from /proc, so it needs Linux.
"""

import argparse
import multiprocessing
import platform
import re
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from camvr.encoders.base import EncoderIdentity
from camvr.plumbing.files import read_json
from camvr.retrieval.index import ImageIndex
from camvr.retrieval.index.approximate import require_faiss
from camvr.retrieval.index.writer import rows_in, writing

TOP = 10
RECALL_QUERIES, TIMED_QUERIES, TIMED_BATCHES = 200, 40, 5
BLOCK = 10_000


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class Space:
    """Like a two-tower model's: pictures in a narrow cone, clustered by topic, and texts in another cone."""

    def __init__(self, dim: int, topics: int = 1000) -> None:
        self.rng, self.dim = np.random.default_rng(0), dim
        self.spread = np.arange(1, dim + 1, dtype=np.float32) ** -0.4  # a few directions carry much of the variance
        self.picture_centre, self.text_centre = unit(self.rng.standard_normal((2, dim), np.float32))
        self.topics = self._noise(topics)

    def _noise(self, count: int) -> np.ndarray:
        return unit(self.rng.standard_normal((count, self.dim), np.float32) * self.spread)

    def _about(self, count: int) -> np.ndarray:
        return 0.6 * self.topics[self.rng.integers(len(self.topics), size=count)] + 0.6 * self._noise(count)

    def pictures(self, count: int) -> Iterator[np.ndarray]:
        for start in range(0, count, BLOCK):
            yield unit(self.picture_centre + self._about(min(BLOCK, count - start)))

    def queries(self, count: int) -> np.ndarray:
        return unit(self.text_centre + self._about(count))


class Library:
    """Pictures with the real ones' mean and covariance. A `share` of each one's variance is a real picture's."""

    def __init__(self, real: np.ndarray, share: float) -> None:
        self.share = share
        self.rng, self.dim, self.mean = np.random.default_rng(0), real.shape[1], real.mean(axis=0)
        self.offsets = real - self.mean
        _, sizes, axes = np.linalg.svd(self.offsets / np.float32(len(real) ** 0.5), full_matrices=False)
        self.spread = sizes[:, None] * axes

    def pictures(self, count: int) -> Iterator[np.ndarray]:
        for start in range(0, count, BLOCK):
            like = self.rng.choice(self.offsets, min(BLOCK, count - start))
            noise = self.rng.standard_normal((len(like), len(self.spread)), np.float32) @ self.spread
            yield unit(self.mean + self.share**0.5 * like + (1 - self.share) ** 0.5 * noise)


def add(folder: Path, dim: int, blocks: Iterable[np.ndarray]) -> float:
    """Returns the seconds spent in storing and compressing, without those spent in making the vectors."""
    started, making = time.perf_counter(), 0.0
    with writing(folder, EncoderIdentity("synthetic", None, "synthetic", dim), str(folder)) as writer:
        slots, resumed = rows_in(writer.snapshot()), time.perf_counter()
        for block in blocks:
            making += time.perf_counter() - resumed
            for vector in block:
                digest = len(slots).to_bytes(16)
                slots[f"album {len(slots) // 500:04}/IMG_{len(slots):07}.jpg"] = writer.add(digest, digest, vector)
            writer.flush()
            resumed = time.perf_counter()
        writer.publish(slots, approximate_from=0)
    return time.perf_counter() - started - making


def memory() -> np.ndarray:
    """Megabytes resident: the process's own, and those of mapped files."""
    status = Path("/proc/self/status").read_text()
    return np.array([int(size) for size in re.findall(r"Rss(?:Anon|File):\s+(\d+)", status)]) * 1024 / 1e6


def searcher(index: ImageIndex, method: str) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    if method != "faiss flat":
        return lambda queries: index.search(queries, TOP, exact=method == "exact")
    flat = require_faiss().IndexFlatIP(index.encoder.dim)
    for start in range(0, len(index), BLOCK):
        flat.add(index.vectors(slice(start, start + BLOCK)))
    return lambda queries: flat.search(queries, TOP)


def measure(folder: Path, method: str, queries: np.ndarray) -> dict[str, Any]:
    require_faiss()
    before, started = memory(), time.perf_counter()
    index = ImageIndex.open(folder)
    opened = time.perf_counter()
    search = searcher(index, method)
    del index  # faiss flat has its own copy, and must not be charged for the map
    search(queries[:1])
    first, times = time.perf_counter(), []
    for query in queries[:TIMED_QUERIES]:
        asked = time.perf_counter()
        search(query[None])
        times.append(time.perf_counter() - asked)
    own, mapped = (memory() - before).clip(min=0)
    rows = search(queries)[1]
    batched = np.median(timeit.repeat(lambda: search(queries), number=1, repeat=TIMED_BATCHES)) / len(queries)
    seconds = {"open": opened - started, "first": first - started, "one": np.median(times), "batched": batched}
    return {"rows": rows, "own": own, "mapped": mapped} | {name: 1000 * value for name, value in seconds.items()}


def measure_size(
    label: str, blocks: Iterable[np.ndarray], library: Library | Space, queries: np.ndarray, scratch: str | None
) -> tuple[list[str], str]:
    """Its rows of the first table, and its row of the second."""
    with tempfile.TemporaryDirectory(prefix="camvr-bench-", dir=scratch) as name:
        building = add(folder := Path(name), library.dim, blocks)
        disk = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
        results = {}
        for method in ("faiss flat", "exact", "approximate"):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                results[method] = pool.apply(measure, (folder, method, queries))
        updating = add(folder, library.dim, library.pictures(100))
    lines = []
    for method, result in results.items():
        pairs = zip(result["rows"], results["faiss flat"]["rows"], strict=True)
        recall = np.mean([np.isin(truth, found).mean() for found, truth in pairs])
        lines.append(
            f"| {label} | {method} | {result['first']:,.0f} | {result['one']:.1f} | {result['batched']:.2f} "
            f"| {recall:.3f} | {result['own']:,.0f} | {result['mapped']:,.0f} |"
        )
    return lines, f"| {label} | {building:.1f} | {updating:.1f} | {results['exact']['open']:.1f} | {disk:,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--like", nargs="+", metavar="INDEX", help="indexes of real pictures")
    parser.add_argument("--captions", type=Path, help="a COCO captions file")
    parser.add_argument("--share", type=float, default=0.5, help="0 gives no clusters at all (default: 0.5)")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--dim", type=int, default=768, help="without --like")
    parser.add_argument("--scratch", help="where to build the indexes (default: the system's temporary folder)")
    args = parser.parse_args()
    faiss = require_faiss()
    if bool(args.like) != bool(args.captions):
        parser.error("--like and --captions go together")
    library: Library | Space = Space(args.dim)
    queries, sets = Space(args.dim).queries(RECALL_QUERIES), dict[str, Iterable[np.ndarray]]()
    if args.like:
        indexes = [ImageIndex.open(folder) for folder in args.like]
        library = Library(real := np.concatenate([index.vectors(slice(None)) for index in indexes]), args.share)
        captions = [entry["caption"] for entry in read_json(args.captions)["annotations"]]
        queries = indexes[0].load_encoder().embed_texts(Random(0).sample(captions, RECALL_QUERIES))
        sets[f"{len(real):,} real"] = [real]
    sets |= {f"{size:,}": library.pictures(size) for size in args.sizes}
    searches, stores = zip(*(measure_size(*one, library, queries, args.scratch) for one in sets.items()), strict=True)
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    print(
        f"{processor[0]}, threads: {faiss.omp_get_max_threads()}; numpy {np.__version__}, faiss {faiss.__version__}; "
        f"d = {library.dim}.\n\n"
        f"| Vectors | Search | Open and first query, ms | One query, ms | Each of a batch of {RECALL_QUERIES}, ms "
        f"| Recall@{TOP} | Own memory, MB | Mapped, MB |\n|--:|---|" + "--:|" * 6,
        *(line for lines in searches for line in lines),
        "\n| Vectors | Store and compress, s | Add 100, s | Open, ms | Disk, MB |\n|" + "--:|" * 5,
        *stores,
        sep="\n",
    )


if __name__ == "__main__":
    main()
