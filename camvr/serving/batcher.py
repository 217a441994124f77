"""The one thread that runs the model. Jobs join its batch, and leave it, at any token."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from threading import Thread

from camvr.backbones.decoding import Decoding
from camvr.dialogue.model import CamvrModel
from camvr.errors import InputError
from camvr.serving.job import Job
from camvr.serving.settings import ServeSettings
from camvr.serving.states import StateCache

_PREPARING_SECONDS = 0.1  # between two tokens of the answers under way

logger = logging.getLogger(__name__)


class Batcher:
    def __init__(self, model: CamvrModel, settings: ServeSettings) -> None:
        self.model, self.batch_size, self.batch_tokens = model.eval(), settings.batch_size, settings.batch_tokens
        self.states = StateCache(model, settings.cache_mb * 2**20)
        self.counts = {"generated_tokens": 0, "largest_batch": 0}
        self._decoding = Decoding(model.backbone, model.image_cache)
        self._arrivals: SimpleQueue[Job | None] = SimpleQueue()  # the guard bounds it
        self._waiting: deque[tuple[Job, Iterator[None]]] = deque()
        self._ready: deque[Job] = deque()
        self._running: list[Job] = []

    def submit(self, job: Job) -> None:
        self._arrivals.put(job)

    def status(self) -> dict[str, int]:
        waiting = len(self._waiting) + len(self._ready) + self._arrivals.qsize()
        return {"running": len(self._running), "waiting": waiting, "cached_bytes": self.states.size, **self.counts}

    @contextmanager
    def running(self) -> Iterator[None]:
        (thread := Thread(target=self._run, name="camvr-batcher", daemon=True)).start()
        try:
            yield
        finally:
            self._arrivals.put(None)
            thread.join()

    def _run(self) -> None:
        while self._take_arrivals():
            self._waiting = deque(pair for pair in self._waiting if not pair[0].is_cancelled)
            self._ready = deque(job for job in self._ready if not job.is_cancelled)
            for job in [job for job in self._running if job.is_cancelled]:
                self._end(job)
            self._prepare()
            self._admit()
            if self._running:
                self._step()

    def _take_arrivals(self) -> bool:
        """Waits while there is nothing to do. False is the sign to stop."""
        while not (self._waiting or self._ready or self._running) or not self._arrivals.empty():
            if (job := self._arrivals.get()) is None:
                return False
            self._waiting.append((job, job.prepare(self.model, self.states, self._decoding)))
        return True

    def _prepare(self) -> None:
        """The first in the queue take steps in turn, as many of them as the batch has room for."""
        deadline = time.monotonic() + _PREPARING_SECONDS
        while self._waiting and time.monotonic() < deadline:
            if not (room := self.batch_size - len(self._running) - len(self._ready)):
                return
            job, steps = self._waiting.popleft()
            try:
                next(steps)
                self._waiting.insert(room - 1, (job, steps))
            except StopIteration:
                self._ready.append(job)
            except Exception as error:
                self._fail([job], error)

    def _admit(self) -> None:
        """In order, while the batch's keys and values stay in bounds. Every row is padded to the longest."""
        new: list[Job] = []
        while self._ready:
            batch = [*self._running, self._ready[0]]
            if self._running and len(batch) * max(job.longest for job in batch) > self.batch_tokens:
                break
            self._decoding.join(batch[-1].piece, batch[-1].answer)
            new.append(self._ready.popleft())
            self._running = batch
        if len(new) > 1:
            with suppress(
                Exception
            ):  # such as a GPU out of memory: then each is tried alone, and only its own fault ends it
                self._decoding.begin([job.answer for job in new])
                new = []
        for job in new:
            try:
                self._decoding.begin([job.answer])
            except Exception as error:
                self._fail([job], error)

    def _step(self) -> None:
        self.counts["largest_batch"] = max(self.counts["largest_batch"], len(self._running))
        try:
            ended = self._decoding.step()
        except Exception as error:  # such as a GPU out of memory: the next requests start afresh
            return self._fail(list(self._running), error)
        self.counts["generated_tokens"] += len(self._running)
        for job in list(self._running):
            try:
                if job.advance(is_last=job.answer in ended):
                    self._end(job)
            except Exception as error:
                self._fail([job], error)

    def _end(self, job: Job) -> None:
        self._decoding.drop(job.answer)
        self._running = [other for other in self._running if other is not job]

    def _fail(self, jobs: list[Job], error: Exception) -> None:
        if not isinstance(error, InputError):
            logger.error("A request failed", exc_info=error)
        for job in jobs:
            self._end(job)
            job.emit(error)
