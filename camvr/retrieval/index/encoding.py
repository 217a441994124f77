"""Brings a store up to date with some pictures: threads read and decode them, and the model takes them in batches."""

import os
import stat
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from camvr.encoders.base import Encoder
from camvr.plumbing.errors import InputError, first_line
from camvr.plumbing.images import load_image
from camvr.retrieval.index.store import content_of, stamp_of
from camvr.retrieval.index.writer import Writer

BATCH_SIZE = 16
_MAX_THREADS = 16  # each holds a photo at its full size


class Source(NamedTuple):
    name: str  # by which the store knows the file: its key in an index, its absolute path in a cache
    path: str
    variant: str = ""
    prepare: Callable[[Image.Image], Image.Image] | None = None

    def stamp(self) -> bytes:
        status = os.stat(self.path)  # noqa: PTH116  (a million Paths take seconds to make)
        if not stat.S_ISREG(status.st_mode):  # reading a pipe would never end
            raise OSError(0, "not a regular file")
        return stamp_of(self.name, self.variant, status)


@dataclass
class Outcome:
    """Sources are given by their place in the list."""

    slots: dict[int, int] = field(default_factory=dict)
    bad: dict[int, str] = field(default_factory=dict)  # the reason why the content is of no use
    out_of_reach: dict[int, str] = field(default_factory=dict)  # the reason why the content is not known
    encoded: int = 0


class _Job(NamedTuple):
    number: int
    source: Source
    stamp: bytes


class _Read(NamedTuple):
    content: bytes
    pixels: Tensor | None  # None if the store has this content, or if the model is not loaded yet


class _Undecodable(Exception):
    pass


class Encoding:
    """`load` is called when the first picture turns out to need the model, if one does."""

    def __init__(self, writer: Writer, load: Callable[[], Encoder], batch_size: int = BATCH_SIZE) -> None:
        if batch_size < 1:
            raise InputError(f"batch_size must be 1 or more, not {batch_size}.")
        self._writer, self._load, self._batch_size = writer, load, batch_size
        self._encoder: Encoder | None = None
        self._outcome = Outcome()

    def run(self, sources: Iterable[Source], total: int) -> Outcome:
        jobs = list(self._unknown(tqdm(sources, desc="Checking", total=total, unit="picture", delay=2)))
        batch: list[tuple[_Job, _Read]] = []
        with closing(self._read_ahead(jobs)) as reads:
            for job, future in tqdm(reads, desc="Encoding", total=len(jobs), unit="picture", delay=1):
                if read := self._receive(job, future):
                    batch.append((job, read))
                if len(batch) == self._batch_size:
                    self._encode(batch)
                    batch = []
                self._writer.flush_if_due()
        self._encode(batch)
        return self._outcome

    def _unknown(self, sources: Iterable[Source]) -> Iterator[_Job]:
        for number, source in enumerate(sources):
            try:
                stamp = source.stamp()
            except OSError as error:
                self._outcome.out_of_reach[number] = _cannot_read(error)
                continue
            if stamp in self._writer.by_stamp:
                self._outcome.slots[number] = self._writer.by_stamp[stamp]
            else:
                yield _Job(number, source, stamp)

    def _read_ahead(self, jobs: list[_Job]) -> Generator[tuple[_Job, Future[_Read]], None, None]:
        """Only so far ahead, since decoding outruns the model and would fill the memory."""
        threads = min(os.cpu_count() or 1, _MAX_THREADS)
        pool, started = ThreadPoolExecutor(threads), deque[tuple[_Job, Future[_Read]]]()
        try:
            for job in jobs:
                started.append((job, pool.submit(self._read, job)))
                if len(started) > self._batch_size + threads:
                    yield started.popleft()
            yield from started
        finally:
            pool.shutdown(cancel_futures=True)

    def _read(self, job: _Job) -> _Read:
        source, pixels = job.source, None
        content = content_of(source.path, source.variant)
        if content not in self._writer.by_content:
            try:
                picture = load_image(source.path)
            except InputError as error:
                raise _Undecodable(str(error).removeprefix(f"The image {source.path} ")) from error
            except Exception as error:  # Pillow's parsers raise all kinds on a broken file
                raise _Undecodable(f"cannot be decoded ({first_line(error)}). Replace it.") from error
            if self._encoder is not None:
                pixels = self._encoder.preprocess(load_image(source.prepare(picture)) if source.prepare else picture)
        if source.stamp() != job.stamp:  # or one content would be stored with the vector of another
            raise OSError(0, "it changed meanwhile")
        return _Read(content, pixels)

    def _receive(self, job: _Job, future: Future[_Read]) -> _Read | None:
        """What the model has to see, if anything."""
        read = self._attempt(job, future.result)
        if read and read.content in self._writer.by_content:
            self._outcome.slots[job.number] = self._writer.add(job.stamp, read.content)
            return None
        if read and read.pixels is None:
            if self._encoder is None:
                self._encoder = self._load()
            return self._attempt(job, lambda: self._read(job))
        return read

    def _attempt(self, job: _Job, read: Callable[[], _Read]) -> _Read | None:
        try:
            return read()
        except OSError as error:
            self._outcome.out_of_reach[job.number] = _cannot_read(error)
        except _Undecodable as error:
            self._outcome.bad[job.number] = str(error)
        return None

    def _encode(self, batch: list[tuple[_Job, _Read]]) -> None:
        pixels = {read.content: read.pixels for _, read in batch if read.pixels is not None}
        if not pixels or self._encoder is None:
            return
        vectors = dict(zip(pixels, self._encoder.embed_pixels(list(pixels.values())), strict=True))
        self._outcome.encoded += len(vectors)
        for job, read in batch:
            if np.isfinite(vectors[read.content]).all():
                self._outcome.slots[job.number] = self._writer.add(job.stamp, read.content, vectors[read.content])
            else:
                self._outcome.bad[job.number] = "gets an embedding that is not finite. Try the model in float32."


def _cannot_read(error: OSError) -> str:
    return f"cannot be read ({error.strerror or error}). Check it, and run again."
