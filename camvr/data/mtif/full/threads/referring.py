"""Threads about the picture as it is: names, pronouns, relations, selections, and the picture before."""

from itertools import combinations

from camvr.data.mtif.full.program import IT, SELECTED, Reference, Step
from camvr.data.mtif.full.scenes import DIRECTIONS, HALVES, LINES, SHAPES, is_within, lies
from camvr.data.mtif.full.threads.planner import Block, Plan, Planner
from camvr.data.mtif.full.world import matches

SELECTION_SIZES = (1, 2, 3)


def _unsaid(planner: Planner, index: int) -> tuple[Reference, list[str]]:
    """A description, and the questions that it does not answer."""
    if planner.coin(0.3):
        return planner.plain[index], ["ask_cell"]
    return planner.by_place(index), planner.rng.sample(["ask_color", "ask_shape"], 2)


def _naming(planner: Planner, description: Reference, name: str) -> Block:
    if planner.is_drawn and planner.coin(0.2):
        return [[Step("point", (description,))], [Step("name", (IT,), (name,))]]
    return [planner.with_other_nouns(Step("name", (description,), (name,)))]


def _relation_to_anchor(planner: Planner, subject: Reference) -> tuple[Reference, Step] | None:
    """A question on where `subject` is, and an object for it to be, drawn so that yes is as likely as no."""
    candidates = planner.things if subject is IT else list(planner.described)
    for anchor in planner.rng.sample(list(planner.described), len(planner.described)):
        direction = planner.rng.choice(list(DIRECTIONS))
        sides = ((lies(planner.scene[one], direction, planner.scene[anchor]), one) for one in candidates)
        if (index := planner.evenly(sides, (True, False))) is not None:
            return planner.described[index], Step("ask_relation", (subject, planner.described[anchor]), (direction,))
    return None


def reference(planner: Planner) -> Plan:
    index, name = planner.any_object(), planner.vocabulary.fresh("name")
    description, ops = _unsaid(planner, index) if planner.is_drawn else (planner.described[index], ["ask_category"])
    questions = [[[Step(op, ({"name": name},))]] for op in ops[: planner.rng.choice((1, 1, 2))]]
    return [_naming(planner, description, name), *questions]


def pronoun(planner: Planner) -> Plan:
    if planner.is_drawn:
        description, ops = _unsaid(planner, planner.any_object())
        questions = [Step(op, (IT,)) for op in ops[: planner.rng.choice((1, 1, 2))]]
    elif found := _relation_to_anchor(planner, IT):
        description, questions = found[0], [found[1]]
    else:
        return None
    return [[[Step("point", (description,))], *([question] for question in questions)]]


def spatial(planner: Planner) -> Plan:
    name = planner.vocabulary.fresh("name")
    found = _relation_to_anchor(planner, {"name": name})
    return [_naming(planner, found[0], name), [[found[1]]]] if found else None


def selection(planner: Planner) -> Plan:
    scene, verb = planner.scene, planner.rng.choice(("keep", "drop"))
    key, other = planner.rng.sample(("noun", "color"), 2) if planner.is_drawn else ("noun", "noun")

    def groups(key: str, values: list[str]) -> list[tuple[Reference, set[int]]]:
        tests = [{key: value} for value in dict.fromkeys(values)]
        return [(test, {index for index, item in enumerate(scene) if matches(item, test)}) for test in tests]

    straddling = {index for index, item in enumerate(scene) if is_within(item, HALVES[0]) is None}
    filters = groups("region", list(LINES if planner.is_drawn else HALVES))
    options = [
        (chosen & inside if verb == "keep" else chosen - inside, (Step("select", (one, two)), Step(verb, (test,))))
        for (one, first), (two, second) in combinations(groups(key, [getattr(item, key) for item in scene]), 2)
        if (chosen := first | second) and (planner.is_drawn or not chosen & straddling)
        for test, inside in filters
    ]
    if planner.is_drawn and verb == "keep" and planner.coin():
        question = Step("ask_color" if other == "color" else "ask_shape", (SELECTED,))
        singles = ((getattr(scene[min(left)], other), steps) for left, steps in options if len(left) == 1)
        steps = planner.evenly(singles, list(dict.fromkeys(getattr(item, other) for item in scene)))
    else:
        question = Step("ask_selected")
        steps = planner.evenly(((len(left), steps) for left, steps in options), SELECTION_SIZES)
    return [[[steps[0]], [steps[1]], [question]]] if steps else None


def glance(planner: Planner, scope: str, directions: tuple[str, ...] = tuple(DIRECTIONS)) -> Step | None:
    """A question that the picture alone answers: of a rule's scope, or else on a shape or a place."""
    index = planner.any_object()
    if scope == "yes_no":
        anchor, direction = planner.any_object(), planner.rng.choice(directions)
        is_clear = lies(planner.scene[index], direction, planner.scene[anchor]) is not None
        objects = (planner.described[index], planner.described[anchor])
        return Step("ask_relation", objects, (direction,)) if is_clear else None
    if scope == "count":
        return Step("ask_count", ({"noun": planner.rng.choice(SHAPES if planner.is_drawn else list(planner.nouns))},))
    if not planner.is_drawn:
        return None
    return Step(f"ask_{scope}", (planner.plain[index] if scope == "cell" else planner.by_place(index),))


def look(planner: Planner) -> Plan:
    question = glance(planner, planner.rng.choice(("color", "shape", "cell", "yes_no", "count")))
    return [[[question]]] if question else None


def earlier_image(planner: Planner) -> Plan:
    scope = planner.rng.choice(("color", "shape", "yes_no")) if planner.is_drawn else "yes_no"
    # Only sideways: what is above what in a photo can be guessed from the nouns.
    question = glance(planner, scope, ("left", "right"))
    return [[[Step("show")]], [[question._replace(about="previous")]]] if question else None
