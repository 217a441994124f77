"""Decides which thread speaks next, so that threads interleave, never clash, and all end within the dialogue."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from camvr.data.mtif.full.program import IT, Line, Step
from camvr.data.mtif.full.threads import DISTRACTORS, THREADS
from camvr.data.mtif.full.threads.planner import Block, Planner
from camvr.data.mtif.full.threads.telling import aside

_DISTRACTOR_SHARE = 0.2
_INTERRUPTION_SHARE = 0.25
_SHORT_WAIT = 8  # turns: how long a thread may keep the picture from changing before it is due
_DRAWS = 30
_PLANS = THREADS | DISTRACTORS


def _uses_picture(block: Block) -> bool:
    return any(step.objects or step.op == "show" for step in block[0])


@dataclass(eq=False)
class Thread:
    kind: str
    id: str
    blocks: list[Block]
    due: int = 0

    def pins_picture(self) -> bool:
        # A name outlives its picture.
        return self.kind != "reference" and any(map(_uses_picture, self.blocks))


class Schedule:
    def __init__(self, rng: Random, kinds: Sequence[str], length: int) -> None:
        self._rng, self._kinds, self._length = rng, kinds, length
        self._unplanned, self._started = length, 0
        self._waiting: list[Thread] = []
        self._holder: Thread | None = None  # the thread that is in the middle of a block

    def next_line(self, number: int, planner: Planner, has_next_picture: bool) -> tuple[Thread, Line]:
        thread = self._next_thread(number, planner, has_next_picture)
        block = thread.blocks[0]
        must_reset = thread is not self._holder and _uses_picture(block) and planner.world.edits
        line = [Step("reset"), *block.pop(0)] if must_reset else block.pop(0)
        if block:
            self._holder = thread
            return thread, line
        if thread is self._holder:
            self._holder = None
        thread.blocks.pop(0)
        if thread.blocks:
            latest = min(number + _SHORT_WAIT, self._length) if thread.pins_picture() else self._length
            thread.due = self._rng.randint(number + 1, latest)
            self._waiting.append(thread)
        return thread, line

    def _next_thread(self, number: int, planner: Planner, has_next_picture: bool) -> Thread:
        if holder := self._holder:
            says_it = any(IT in step.objects for step in holder.blocks[0][0])
            if says_it or self._rng.random() > _INTERRUPTION_SHARE:
                return holder
        ready = [thread for thread in self._waiting if not (holder and _uses_picture(thread.blocks[0]))]
        first = min(ready, key=lambda thread: thread.due, default=None)
        if first and (first.due <= number or not self._unplanned):
            self._waiting.remove(first)
            return first
        if holder and not self._unplanned:
            return holder
        may_show = has_next_picture and number > 1 and not any(thread.pins_picture() for thread in self._waiting)
        return self._start(planner, may_show) or holder or self._open("aside", aside(planner))

    def _start(self, planner: Planner, may_show: bool) -> Thread | None:
        # An interruption gets one draw, or the few threads that can interrupt would crowd out the others.
        for _ in range(1 if self._holder else _DRAWS):
            distract = self._unplanned == 1 or (self._started and self._rng.random() < _DISTRACTOR_SHARE)
            kind = self._rng.choice(list(DISTRACTORS) if distract else self._kinds)
            if (kind != "earlier_image" or may_show) and (thread := self._plan(kind, planner)):
                return thread
        return None

    def _plan(self, kind: str, planner: Planner) -> Thread | None:
        blocks = _PLANS[kind](planner)
        if not blocks or sum(map(len, blocks)) > self._unplanned or (self._holder and _uses_picture(blocks[0])):
            return None
        return self._open(kind, blocks)

    def _open(self, kind: str, blocks: list[Block]) -> Thread:
        self._unplanned -= sum(map(len, blocks))
        self._started += 1
        return Thread(kind, f"i{self._started}", blocks)
