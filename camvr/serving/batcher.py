"""The one thread that runs the model. Jobs join its batch and leave it at any token, and can say what a turn did."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

from torch.nn import functional as F

from camvr.backbones import Exchange
from camvr.decoding.batch import Answer, Decoding
from camvr.dialogue.config import CamvrConfig, latest
from camvr.dialogue.memory.recall import revisions
from camvr.dialogue.memory.slots import Memory
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.state import DialogueState
from camvr.dialogue.streaming import TextStream
from camvr.dialogue.turn import Reading
from camvr.plumbing.errors import InputError
from camvr.serving.chat_request import ModelRequest
from camvr.serving.refusals import Refusal
from camvr.serving.settings import ServeSettings
from camvr.serving.states import StateCache
from camvr.serving.turns import Conversation, Said

_MAX_MAP_SIDE = 32
_WRITTEN_SHARE = 0.1  # of the largest change, since soft gates move every slot a little
_CHARACTERS_PER_TOKEN = 30  # far above any language's, so that a history need not be tokenised to be refused
_PREPARING_SECONDS = 0.1  # between two tokens of the answers under way

logger = logging.getLogger(__name__)


def describe_focus(model: CamvrModel, turns: Sequence[Said], reading: Reading) -> dict[str, Any] | None:
    """The map over the first picture in view, and the turn, from 1, that brought that picture."""
    if not reading.maps:
        return None
    number = [number for number, turn in enumerate(turns, 1) if turn.pictures][-1 - reading.looked_back]
    size = turns[number - 1].pictures[0].upright_size()
    focus = model.backbone.focus_on_picture(reading.maps[0].float().cpu(), size)
    small = F.adaptive_avg_pool2d(
        focus[None], (min(focus.shape[0], _MAX_MAP_SIDE), min(focus.shape[1], _MAX_MAP_SIDE))
    )[0]
    return {"turn": number, "map": small.double().round(decimals=2).tolist()}


def describe_memory(
    config: CamvrConfig,
    sources: Callable[[DialogueState], list[tuple[int, str]]],
    read: Sequence[int],
    before: DialogueState,
    after: DialogueState,
) -> dict[str, Any] | None:
    """Which slots a turn read and wrote, numbered as they stand after it.

    A vector has no text, and is read in part by every word.
    """
    if before.memory is None or after.memory is None:
        return None
    if not config.recalls_words:
        change = (after.memory.vectors - before.memory.vectors).norm(dim=-1)
        wrote = [{"slot": slot} for slot in (change > _WRITTEN_SHARE * change.max()).nonzero()[:, 0].tolist()]
        return {"slots": len(change), "held": len(change), "read": None, "wrote": wrote, "outdated": []}
    old, new = sources(before), sources(after)
    places = {source: slot for slot, source in enumerate(new)}
    held = [{"slot": slot, "turn": turn, "text": text} for slot, (turn, text) in enumerate(new)]
    revised = revisions(after.memory.links) if isinstance(after.memory, Memory) else {}
    return {
        "slots": config.memory_slots,
        "held": len(new),
        "read": [{"slot": places.get(old[slot]), "turn": old[slot][0], "text": old[slot][1]} for slot in read],
        "wrote": [one for one, (turn, _) in zip(held, new, strict=True) if turn > before.turns],
        "outdated": [
            held[slot] | {"by": new[later][0]} for slot, later in revised.items() if new[later][0] > new[slot][0]
        ],
    }


class Ending(NamedTuple):
    finish_reason: str
    usage: dict[str, int]
    details: dict[str, Any]


Event = str | Ending | Exception  # first "", once nothing can be refused any more


class Job:
    """One chat completion, from its messages to its last token."""

    def __init__(self, request: ModelRequest, said: Conversation, most: int, emit: Callable[[Event], None]) -> None:
        self.request, self.said, self.most, self.emit = request, said, most, emit
        self.question = said.turns[-1].exchange.question
        self.answer = Answer(1, sampling=request.sampling())
        self.is_cancelled = False  # set by another thread
        self._has_begun = False

    def prepare(self, model: CamvrModel, states: StateCache, decoding: Decoding) -> Iterator[None]:
        """In steps. After the last, its `piece` can join the batch."""
        self.model, self.states, backbone, turns = model, states, model.backbone, self.said.turns
        texts = (text for turn in latest(turns, model.config.history_window) for text in turn.exchange)
        if sum(map(len, texts)) > _CHARACTERS_PER_TOKEN * backbone.max_length:
            raise Refusal("messages: are too long for this model, which gets its history as text.", param="messages")
        for answer in (turn.exchange.answer for turn in turns):
            if len(answer.encode()) > backbone.max_length:  # no token is under a byte
                backbone.require_fit(len(backbone.word_ids(answer)), "An assistant's message")
                yield
        self.reached = yield from states.reach(self.said)
        if not self.request.camvr.memory:
            self.reached = self.reached._replace(state=replace(model.show(), grids=self.reached.state.grids))
        state = model.show(state=self.reached.state, system=self.said.system)
        # A limit gives way to a long prompt, since clients send large ones by habit.
        (self.reading,) = model.read([self.question], [state], answer_tokens=min(self.most, backbone.max_length // 4))
        self.stream = TextStream(backbone, self.request.stop)
        self.piece = decoding.prepare(self.reading.prompt, self.answer)
        self.answer.max_new_tokens = min(self.most, backbone.max_length - len(self.answer.prompt_ids))

    @property
    def longest(self) -> int:
        return len(self.answer.prompt_ids) + self.answer.max_new_tokens

    def advance(self, *, is_last: bool) -> bool:
        """Give out the new token's text. Returns whether the job is over."""
        if not self._has_begun:
            self._has_begun = True
            self.emit("")
        if piece := self.stream.advance(self.answer.ids, is_last=is_last):
            self.emit(piece)
        if is_over := is_last or self.stream.is_stopped:
            self.emit(self._ending())
        return is_over

    def _ending(self) -> Ending:
        model, answer, reached, reading = self.model, self.answer, self.reached, self.reading
        after = self.states.write(reached, Exchange(self.question, self.stream.text), keeps=self.request.camvr.memory)
        details: dict[str, Any] = {"rebuilt_turns": reached.rebuilt_turns}
        if self.request.camvr.inspect:
            details["focus"] = describe_focus(model, self.said.turns, reading)
            details["memory"] = describe_memory(model.config, model.steps.sources, reading.slots, reached.state, after)
            details["picture_turns"] = reading.picture_turns
        usage = {"prompt_tokens": len(answer.prompt_ids), "completion_tokens": len(answer.ids)}
        reason = "stop" if answer.is_whole or self.stream.is_stopped else "length"
        return Ending(reason, usage | {"total_tokens": sum(usage.values())}, details)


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
            # After a fault, such as a GPU out of memory, each is tried alone, and only its own fault ends it.
            with suppress(Exception):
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
