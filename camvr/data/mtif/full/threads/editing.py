"""Threads that change the scene in the imagination. The question and its answer are drawn before the edits."""

from dataclasses import replace
from itertools import combinations

from camvr.data.mtif.full.language.vocabulary import PAINTS
from camvr.data.mtif.full.program import Line, Reference, Step
from camvr.data.mtif.full.scenes import CELLS, DIRECTIONS, lies
from camvr.data.mtif.full.threads.planner import Block, Plan, Planner


def _ask(op: str, *objects: Reference, values: tuple[str, ...] = ()) -> Line:
    return [Step(op, objects, values, about="edits")]


def _to_paint(planner: Planner, index: int) -> Reference:
    return planner.by_name(index, planner.by_place(index))


def _paint(planner: Planner, index: int | None, paint: str) -> Line:
    """Without an object, it corrects the last paint."""
    objects = () if index is None else (_to_paint(planner, index),)
    return planner.with_rivals([Step("paint" if objects else "correct_paint", objects, (paint,))], PAINTS, "color")


def _remove(planner: Planner, index: int, op: str = "remove") -> Line:
    return planner.with_other_nouns(Step(op, (planner.by_place(index),)))


def _two_objects(planner: Planner) -> list[int]:
    return planner.rng.sample(list(planner.plain), 2) if len(planner.plain) > 1 else []


def _ask_about_either(planner: Planner, pair: list[int]) -> Line:
    return _ask("ask_present", planner.plain[planner.rng.choice(pair)])


def recolor(planner: Planner) -> Plan:
    objects = planner.rng.sample(planner.things, min(len(planner.things), planner.rng.choice((1, 2))))
    painting = [_paint(planner, index, planner.rng.choice(PAINTS)) for index in objects]
    return [[*painting, _ask("ask_color", _to_paint(planner, planner.rng.choice(objects)))]]


def remove(planner: Planner) -> Plan:
    pair = _two_objects(planner)
    return [[_remove(planner, pair[0]), _ask_about_either(planner, pair)]] if pair else None


def count(planner: Planner) -> Plan:
    # In a photo "the leftmost cup" would be unclear after a first removal, so there is only one.
    noun, removals = planner.rng.choice(list(planner.nouns)), 2 if planner.is_drawn else 1
    options = (
        (sum(planner.scene[index].noun == noun for index in gone), gone)
        for gone in combinations(planner.described, removals)
    )
    if (gone := planner.evenly(options, range(removals + 1))) is None:
        return None
    removing = [_remove(planner, index) for index in planner.rng.sample(gone, removals)]
    return [[*removing, _ask("ask_count", {"noun": noun})]]


def _move_on_grid(planner: Planner) -> Block:
    scene, index = planner.scene, planner.any_object()
    ask_where = planner.coin()
    # The place that it goes to, or that another comes from: a stay is as likely as any other outcome.
    other = planner.rng.randrange(len(CELLS) if ask_where else len(scene))
    movers = [index, other] if other != index else planner.rng.sample([i for i in planner.plain if i != index], 2)
    planner.rng.shuffle(movers)
    objects = tuple(
        planner.by_name(one, planner.plain[one]) if ask_where else planner.by_place(one)
        for one in movers
        if one < len(scene)
    )
    edit = [Step("swap" if len(objects) == 2 else "move", objects)]
    if ask_where:
        return [edit, _ask("ask_cell", planner.plain[index])]
    return [edit, _ask(planner.rng.choice(("ask_color", "ask_shape")), planner.by_place(index))]


def _move_in_photo(planner: Planner) -> Block | None:
    if not (pair := _two_objects(planner)):
        return None
    direction = planner.rng.choice(list(DIRECTIONS))

    def answer_after(one: int, two: int) -> bool | None:
        places = [planner.scene[{one: two, two: one}.get(index, index)].box for index in pair]
        item, anchor = (replace(planner.scene[index], box=box) for index, box in zip(pair, places, strict=True))
        return lies(item, direction, anchor)

    swapped = planner.evenly(((answer_after(*swap), swap) for swap in combinations(planner.plain, 2)), (True, False))
    if swapped is None:
        return None
    edit = planner.with_other_nouns(Step("swap", tuple(planner.plain[index] for index in swapped)))
    return [edit, _ask("ask_relation", *(planner.plain[index] for index in pair), values=(direction,))]


def move(planner: Planner) -> Plan:
    block = _move_on_grid(planner) if planner.is_drawn else _move_in_photo(planner)
    return [block] if block else None


def correct_edit(planner: Planner) -> Plan:
    if planner.coin() and (pair := _two_objects(planner)):
        edits = [_remove(planner, pair[0]), _remove(planner, pair[1], "correct_removal")]
        return [[*edits, _ask_about_either(planner, pair)]]
    index, (wrong, right) = planner.rng.choice(planner.things), planner.rng.sample(PAINTS, 2)
    edits = [_paint(planner, index, wrong), _paint(planner, None, right)]
    return [[*edits, _ask("ask_color", _to_paint(planner, index))]]


def undo(planner: Planner) -> Plan:
    take_back, variant = [Step("undo")], planner.rng.choice(("remove", "move", "paint"))
    if variant == "remove" and (pair := _two_objects(planner)):
        return [[*(_remove(planner, index) for index in pair), take_back, _ask_about_either(planner, pair)]]
    if variant == "move" and planner.is_drawn:
        edit, question = _move_on_grid(planner)
        undone = [Step("swap", tuple(planner.plain[index] for index in _two_objects(planner)))]
        return [[edit, undone, take_back, question]]
    index, paints = planner.rng.choice(planner.things), planner.rng.sample(PAINTS, planner.rng.choice((2, 2, 3)))
    undoing = [take_back] * planner.rng.randrange(1, len(paints))
    question = _ask("ask_color", _to_paint(planner, index))
    return [[*(_paint(planner, index, paint) for paint in paints), *undoing, question]]


def validity(planner: Planner) -> Plan:
    """An attempt fails on an object that is already gone or, in a drawn scene, that never was there."""
    question = [Step("ask_valid")]
    if planner.is_drawn and planner.coin():
        # Half of the pairs of a scene's colours and shapes are in it.
        color, noun = (planner.plain[planner.any_object()][key] for key in ("color", "noun"))
        return [[[Step("attempt", ({"color": color, "noun": noun},))], question]]
    if not (pair := _two_objects(planner)):
        return None
    attempt = planner.with_other_nouns(Step("attempt", (planner.plain[planner.rng.choice(pair)],)))
    return [[_remove(planner, pair[0]), attempt, question]]
