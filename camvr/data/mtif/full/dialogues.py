"""Runs threads on scenes, and records the result as a dialogue and as its program."""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from typing import Any

from camvr.data.mtif.drawing import COLORS
from camvr.data.mtif.full.language.phrasing import NUMBERS, say, spellings
from camvr.data.mtif.full.language.vocabulary import PAINTS, Vocabulary
from camvr.data.mtif.full.program import RULE_SCOPES, SETUP_KINDS, Step, main_step
from camvr.data.mtif.full.scenes import CELLS, SHAPES, Scene
from camvr.data.mtif.full.schedule import Schedule
from camvr.data.mtif.full.threads.planner import Planner
from camvr.data.mtif.full.world import World
from camvr.data.records import Dialogue, Turn

ACKNOWLEDGEMENT = "OK."

_CHOICES = {
    "ask_color": (*COLORS, *PAINTS),
    "ask_shape": SHAPES,
    "ask_cell": CELLS,
    **{op: ("yes", "no") for op, scope in RULE_SCOPES.items() if scope == "yes_no"},
    **{op: tuple(map(str, range(len(NUMBERS)))) for op, scope in RULE_SCOPES.items() if scope == "count"},
}
_SPELLED_CHOICES = {op: tuple(word for value in values for word in spellings(value)) for op, values in _CHOICES.items()}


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
