"""A thread is one multi-step instruction: its setups, then the questions that depend on them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import combinations, groupby
from random import Random
from typing import TypeVar

from camvr.data.mtif.scenes import CELLS, DIRECTIONS, HALVES, LINES, SHAPES, is_within, lies, outermost
from camvr.data.mtif.wording import PAINTS, PROPERTIES, Vocabulary, plural
from camvr.data.mtif.world import IT, SELECTED, Line, Reference, Step, World, matches

# Other threads may use the picture between two blocks, but not inside one. Each block starts from the unedited scene.
Block = list[Line]
Plan = list[Block] | None  # None: this picture, or this draw, does not allow the thread

Option = TypeVar("Option")

SELECTION_SIZES = (1, 2, 3)


class Planner:
    """What the threads share: ways to describe the objects in view, and to keep an answer from showing."""

    def __init__(self, rng: Random, world: World, vocabulary: Vocabulary) -> None:
        self.rng, self.world, self.vocabulary = rng, world, vocabulary
        self.scene = world.scenes[-1]
        self.is_drawn = self.scene[0].cell is not None
        self.nouns = Counter(item.noun for item in self.scene)
        # A plain description says what an object is, so it still holds after others have moved or gone.
        self.plain: dict[int, Reference] = {
            index: {"color": item.color, "noun": item.noun} if item.color else {"noun": item.noun}
            for index, item in enumerate(self.scene)
            if item.color or self.nouns[item.noun] == 1
        }
        self.described = dict(self.plain)
        for noun, count in self.nouns.items():
            for side in ("left", "right") if count > 1 and not self.is_drawn else ():
                if (index := outermost(self.scene, noun, side)) is not None:
                    self.described[index] = {"noun": noun, "side": side}
        # People are neither painted nor called "it".
        self.things = [index for index in self.described if self.scene[index].noun != "person"]

    def coin(self, chance: float = 0.5) -> bool:
        return self.rng.random() < chance

    def any_object(self) -> int:
        """Every noun is as likely as any other, however many objects it has."""
        noun = self.rng.choice(list(self.nouns))
        return self.rng.choice([index for index in self.described if self.scene[index].noun == noun])

    def by_place(self, index: int) -> Reference:
        """A description that says neither colour nor shape. Photos have none, so theirs need `with_other_nouns`."""
        cell = self.scene[index].cell
        return {"cell": cell} if cell else self.described[index]

    def by_name(self, index: int, otherwise: Reference) -> Reference:
        """Often the object's name, if it has one."""
        names = [name for name, found in self.world.names.items() if found[:2] == (self.world.in_view, index)]
        return {"name": self.rng.choice(names)} if names and self.coin(0.7) else otherwise

    def evenly(self, options: Iterable[tuple[object, Option]], answers: Sequence[object]) -> Option | None:
        """Draw the answer first, then an option that leads to it. None unless every answer can be reached."""
        leading_to: dict[object, list[Option]] = {answer: [] for answer in answers}
        for answer, option in options:
            if answer in leading_to:
                leading_to[answer].append(option)
        return self.rng.choice(leading_to[self.rng.choice(answers)]) if all(leading_to.values()) else None

    def with_rivals(self, steps: Sequence[Step], values: Iterable[str], sort: str) -> Line:
        """The steps, among remarks on the values that they do not say. All are said once, in any order."""
        said = [value for step in steps for value in step.values]
        parts: list[Step | str] = [*steps, *(value for value in values if value not in said)]
        self.rng.shuffle(parts)
        line: Line = []
        for is_step, run in groupby(parts, key=lambda part: isinstance(part, Step)):
            if is_step:
                line += [part for part in run if isinstance(part, Step)]
            else:
                line.append(Step("remark", values=tuple(map(str, run)), sort=sort))
        return line

    def with_other_nouns(self, step: Step) -> Line:
        """In a photo, where an object can only be described by its noun, also mention the other nouns."""
        if self.is_drawn:
            return [step]
        said = [reference.get("noun") for reference in step.objects]
        others = [noun if count == 1 else plural(noun) for noun, count in self.nouns.items() if noun not in said]
        return self.with_rivals([step], others, "thing")


# Threads about the picture as it is: names, pronouns, relations, selections, and the picture before.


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


# Threads that change the scene in the imagination. The question and its answer are drawn before the edits.


def _ask_after_edits(op: str, *objects: Reference, values: tuple[str, ...] = ()) -> Line:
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
    return _ask_after_edits("ask_present", planner.plain[planner.rng.choice(pair)])


def recolor(planner: Planner) -> Plan:
    objects = planner.rng.sample(planner.things, min(len(planner.things), planner.rng.choice((1, 2))))
    painting = [_paint(planner, index, planner.rng.choice(PAINTS)) for index in objects]
    return [[*painting, _ask_after_edits("ask_color", _to_paint(planner, planner.rng.choice(objects)))]]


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
    return [[*removing, _ask_after_edits("ask_count", {"noun": noun})]]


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
        return [edit, _ask_after_edits("ask_cell", planner.plain[index])]
    return [edit, _ask_after_edits(planner.rng.choice(("ask_color", "ask_shape")), planner.by_place(index))]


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
    return [edit, _ask_after_edits("ask_relation", *(planner.plain[index] for index in pair), values=(direction,))]


def move(planner: Planner) -> Plan:
    block = _move_on_grid(planner) if planner.is_drawn else _move_in_photo(planner)
    return [block] if block else None


def correct_edit(planner: Planner) -> Plan:
    if planner.coin() and (pair := _two_objects(planner)):
        edits = [_remove(planner, pair[0]), _remove(planner, pair[1], "correct_removal")]
        return [[*edits, _ask_about_either(planner, pair)]]
    index, (wrong, right) = planner.rng.choice(planner.things), planner.rng.sample(PAINTS, 2)
    edits = [_paint(planner, index, wrong), _paint(planner, None, right)]
    return [[*edits, _ask_after_edits("ask_color", _to_paint(planner, index))]]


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
    question = _ask_after_edits("ask_color", _to_paint(planner, index))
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


# Threads about what the user says apart from the picture: facts, standing rules and small talk.


def recall(planner: Planner, corrected: bool = False) -> Plan:
    sort = planner.rng.choice(list(PROPERTIES))
    topics, values = planner.vocabulary.topics(sort, planner.rng.choice((1, 2, 3))), planner.vocabulary.rivals(sort)
    if not topics:
        return None
    facts = [Step("fact", values=fact, sort=sort) for fact in zip(topics, values, strict=False)]
    lines = [planner.with_rivals(facts, values, sort)]
    if corrected:
        correction = Step("correct_fact", values=(topics[0], values[-1]), sort=sort)
        lines.append(planner.with_rivals([correction], values, sort))
    return [[line] for line in (*lines, [Step("ask_fact", values=(topics[0],), sort=sort)])]


def rule(planner: Planner) -> Plan:
    if planner.world.rule:
        return None
    scope = planner.rng.choice(("color", "yes_no", "count"))
    question, afterwards = glance(planner, scope), glance(planner, scope)
    if not question or not afterwards:
        return None
    words = planner.vocabulary.rivals("word")
    setting = Step(planner.rng.choice(("rule_before", "rule_after")), values=(scope, words[0]), sort="word")
    lines = [planner.with_rivals([setting], words, "word"), [question]]
    if planner.coin(0.85):
        lines += [[Step("lift_rule")], [afterwards]]
    return [[line] for line in lines]


def aside(planner: Planner) -> list[Block]:
    sort = planner.rng.choice(("color", *PROPERTIES))
    values = planner.rng.sample(PAINTS, 2) if sort == "color" else [planner.vocabulary.fresh(sort)]
    return [[[Step("remark", values=tuple(values), sort=sort)]]]


def _correction(planner: Planner) -> Plan:
    return recall(planner, corrected=True) if planner.coin(1 / 3) else correct_edit(planner)


# By the kind of their questions.
THREADS: dict[str, Callable[[Planner], Plan]] = {
    "reference": reference,
    "pronoun": pronoun,
    "spatial": spatial,
    "selection": selection,
    "count": count,
    "recolor": recolor,
    "move": move,
    "remove": remove,
    "correction": _correction,
    "undo": undo,
    "validity": validity,
    "recall": recall,
    "rule": rule,
    "earlier_image": earlier_image,
}
DISTRACTORS: dict[str, Callable[[Planner], Plan]] = {"look": look, "aside": aside}
