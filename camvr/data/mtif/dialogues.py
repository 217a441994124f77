"""The full suite's dialogues: threads are interleaved and run on scenes, and recorded with their program.

Imagined edits last until the next block about the picture, which begins by putting everything back. Names and facts
last for the whole dialogue, and a rule until it is lifted.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from camvr.data.drawing import COLORS
from camvr.data.formats.dialogues import Dialogue, Turn
from camvr.data.mtif.scenes import CELLS, SHAPES, Scene
from camvr.data.mtif.threads import DISTRACTORS, THREADS, Block, Planner, aside
from camvr.data.mtif.wording import NUMBERS, PAINTS, Vocabulary, say, spellings
from camvr.data.mtif.world import IT, RULE_SCOPES, SETUP_KINDS, Line, Step, World, main_step

ACKNOWLEDGEMENT = "OK."

_DISTRACTOR_SHARE = 0.2
_INTERRUPTION_SHARE = 0.25
_SHORT_WAIT = 8  # turns: how long a thread may keep the picture from changing before it is due
_DRAWS = 30
_PLANS = THREADS | DISTRACTORS
_CHOICES = {
    "ask_color": (*COLORS, *PAINTS),
    "ask_shape": SHAPES,
    "ask_cell": CELLS,
    **{op: ("yes", "no") for op, scope in RULE_SCOPES.items() if scope == "yes_no"},
    **{op: tuple(map(str, range(len(NUMBERS)))) for op, scope in RULE_SCOPES.items() if scope == "count"},
}
_SPELLED_CHOICES = {op: tuple(word for value in values for word in spellings(value)) for op, values in _CHOICES.items()}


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
    """Decides which thread speaks next, so that threads interleave, never clash, and all end within the dialogue."""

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


def _answered(world: World, step: Step, answer: str, kind: str, number: int) -> dict[str, Any]:
    """The fields of a turn that asks a question."""
    answers, choices, needs = spellings(answer), _SPELLED_CHOICES.get(step.op, ()), world.needs - {number}
    if step.op == "ask_category":
        choices = tuple(sorted({item.noun for item in world.scenes[world.meant[0].picture]}))
    if world.rule and world.rule.scope == RULE_SCOPES.get(step.op):
        answers, choices = (tuple(map(world.rule.template.format, texts)) for texts in (answers, choices))
        kind, needs = "rule", needs | {world.rule.turn}
    elif world.looked_back():
        kind = "earlier_image"
    elif not needs:
        kind = "look"
    return {"answers": answers, "choices": choices, "depends_on": tuple(sorted(needs)), "kind": kind}


def sample_dialogue(
    rng: Random,
    dialogue_id: str,
    picture: Callable[[int], tuple[Scene, Path]],
    *,
    pictures: int,
    length: int,
    kinds: Sequence[str],
    held_out: bool,
) -> tuple[Dialogue, dict[str, Any]]:
    """`picture` gives the dialogue's first, second, ... picture, of which there are `pictures`."""
    scene, image = picture(0)
    world, vocabulary, schedule = World(scene), Vocabulary(rng, held_out), Schedule(rng, kinds, length)
    planner = Planner(rng, world, vocabulary)
    turns, program = [], []
    for number in range(1, length + 1):
        thread, line = schedule.next_line(number, planner, len(world.scenes) < pictures)
        main = main_step(line)
        fields: dict[str, Any] = {"answers": (ACKNOWLEDGEMENT,), "kind": SETUP_KINDS.get(main.op)}
        for step in line:
            if (answer := world.run(step, number)) is not None:
                fields = _answered(world, step, answer, thread.kind, number)
            if step is main and step.op != "swap" and (box := world.box_meant()):
                fields["extra"] = {"box": list(box)}
        if main.op == "show":
            scene, image = picture(len(world.scenes))
            world.show(scene, number)
            planner = Planner(rng, world, vocabulary)
        images = (image,) if world.shown_at[-1] == number else ()
        turns.append(Turn(say(line, rng, held_out), images=images, instruction_id=thread.id, **fields))
        program.append([step.record() for step in line])
    graphs = [[{key: value for key, value in vars(item).items() if value} for item in shown] for shown in world.scenes]
    return Dialogue(dialogue_id, tuple(turns)), {"id": dialogue_id, "scenes": graphs, "turns": program}
