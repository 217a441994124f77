"""A dialogue's program, and the state that running it keeps, with the turns that each part came from."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from camvr.data.drawing import Box
from camvr.data.mtif.scenes import CELLS, Item, Scene, is_within, lies, outermost

# Picks objects by any of: noun, color, cell, region, side (with noun), name, pronoun, selected.
Reference = Mapping[str, str]

IT: Reference = {"pronoun": "it"}
SELECTED: Reference = {"selected": "only"}

Turns = frozenset[int]

# The kind of a turn that asks nothing, by its last step that is not a remark.
SETUP_KINDS = {
    "name": "name",
    "point": "point",
    **dict.fromkeys(("select", "keep", "drop"), "select"),
    **dict.fromkeys(("paint", "swap", "move", "remove"), "edit"),
    **dict.fromkeys(("correct_paint", "correct_removal", "correct_fact"), "amend"),
    "undo": "revert",
    "attempt": "attempt",
    "fact": "fact",
    **dict.fromkeys(("rule_before", "rule_after"), "set_rule"),
    "lift_rule": "lift_rule",
    "show": "new_image",
    "remark": "aside",
}
# The questions that a standing rule can be about.
RULE_SCOPES = {
    "ask_color": "color",
    **dict.fromkeys(("ask_relation", "ask_present", "ask_valid"), "yes_no"),
    **dict.fromkeys(("ask_count", "ask_selected"), "count"),
}


class Step(NamedTuple):
    """What a program is made of. Each becomes one sentence, and a turn has one or more."""

    op: str
    objects: tuple[Reference, ...] = ()
    values: tuple[str, ...] = ()
    sort: str = ""  # of the values, where they come from a pool: "color", "city", ...
    about: str = ""  # of a question: "edits", "previous" (the picture before this one), or the picture in view

    def record(self) -> dict[str, Any]:
        return {key: value for key, value in zip(self._fields, self, strict=True) if value}


Line = list[Step]  # the steps of one turn


def main_step(line: Line) -> Step:
    return next((step for step in reversed(line) if step.op != "remark"), line[-1])


class Found(NamedTuple):
    picture: int
    position: int  # in its scene
    turns: Turns


class Rule(NamedTuple):
    scope: str
    template: str  # with {} for the plain answer
    turn: int


class Edit(NamedTuple):
    """What an edit changed, and the state before it."""

    aspect: str
    target: Found
    items: Scene
    removed: frozenset[int]


def matches(item: Item, reference: Reference) -> bool:
    return all(
        is_within(item, value) if key == "region" else getattr(item, key) == value for key, value in reference.items()
    )


class World:
    """`run` answers a question step and carries out any other. `needs` then holds the turns that the step used."""

    def __init__(self, scene: Scene) -> None:
        self.scenes, self.shown_at = [scene], [1]
        self.names: dict[str, Found] = {}
        self.facts: dict[str, tuple[str, int]] = {}
        self.rule: Rule | None = None
        self.needs: set[int] = set()
        self.meant: list[Found] = []
        self._pointed = Found(0, 0, frozenset())
        self._selection: tuple[list[int], Turns] = ([], frozenset())
        self._attempt: tuple[bool, Turns] = (False, frozenset())
        self._reset()

    @property
    def in_view(self) -> int:
        return len(self.scenes) - 1

    def show(self, scene: Scene, turn: int) -> None:
        self.scenes.append(scene)
        self.shown_at.append(turn)
        self._reset()

    def box_meant(self) -> Box | None:
        """Where the last step's subject is in the picture in view, whatever has been imagined since."""
        return self.scenes[-1][self.meant[0].position].box if self.meant and not self.looked_back() else None

    def looked_back(self) -> bool:
        return any(found.picture != self.in_view for found in self.meant)

    def run(self, step: Step, turn: int) -> str | None:
        self.needs, self.meant = {turn}, []
        if step.op.startswith("ask_"):
            answer = self._answer(step)
            return ("yes" if answer else "no") if isinstance(answer, bool) else str(answer)
        self._carry_out(step, turn)
        return None

    def _reset(self) -> None:
        self.items, self.removed = self.scenes[-1], frozenset[int]()
        self.edits: list[Edit] = []
        self._sources: defaultdict[str, Turns] = defaultdict(frozenset)

    def _group(self, reference: Reference) -> list[int]:
        return [index for index, item in enumerate(self.items) if matches(item, reference)]

    def _find(self, reference: Reference, previous: bool = False) -> Item:
        picture = self.in_view - previous
        items = self.scenes[picture] if previous else self.items
        if "name" in reference:
            found = self.names[reference["name"]]
        elif "pronoun" in reference:
            found = self._pointed
        elif "selected" in reference:
            found = Found(picture, self._selection[0][0], self._selection[1])
        else:
            if "side" in reference:
                index = outermost(items, reference["noun"], reference["side"])
                assert index is not None
            else:
                (index,) = (index for index, item in enumerate(items) if matches(item, reference))
            turns = self._sources["place"] if "cell" in reference else frozenset()
            found = Found(picture, index, frozenset(self.shown_at[-2:]) if previous else turns)
        self.meant.append(found)
        self.needs |= found.turns
        if found.picture == self.in_view:
            return self.items[found.position]
        self.needs.add(self.shown_at[found.picture])
        return self.scenes[found.picture][found.position]

    def _answer(self, step: Step) -> str | int | bool | None:
        if step.op == "ask_fact":
            value, turn = self.facts[step.values[0]]
            self.needs.add(turn)
            return value
        if step.op in ("ask_selected", "ask_valid"):
            self.needs |= self._selection[1] if step.op == "ask_selected" else self._attempt[1]
            return len(self._selection[0]) if step.op == "ask_selected" else self._attempt[0]
        if step.op == "ask_count":
            self.needs |= self._sources["presence"]
            return len(set(self._group(step.objects[0])) - self.removed)
        item, *anchors = (self._find(reference, step.about == "previous") for reference in step.objects)
        index = self.meant[0].position
        if step.op == "ask_present":
            self.needs |= self._sources["presence"]
            return index not in self.removed
        if step.op == "ask_color":
            self.needs |= self._sources[f"color {index}"]
            return item.color
        if step.op in ("ask_cell", "ask_relation"):
            self.needs |= self._sources["place"]
            return lies(item, step.values[0], anchors[0]) if anchors else item.cell
        return item.noun

    def _carry_out(self, step: Step, turn: int) -> None:
        if step.op in ("fact", "correct_fact"):
            self.facts[step.values[0]] = (step.values[1], turn)
        elif step.op in ("rule_before", "rule_after"):
            scope, word = step.values
            self.rule = Rule(scope, f"{word} {{}}" if step.op == "rule_before" else f"{{}} {word}", turn)
        elif step.op == "lift_rule":
            self.rule = None
        elif step.op == "reset":
            self._reset()
        elif step.op in ("name", "point"):
            self._find(step.objects[0])
            self._pointed = self.meant[0]._replace(turns=frozenset(self.needs))
            self.names.update(dict.fromkeys(step.values, self._pointed))
        elif step.op in ("select", "keep", "drop"):
            chosen = sorted({index for reference in step.objects for index in self._group(reference)})
            if step.op != "select":
                self.needs |= self._selection[1]
                chosen = [index for index in self._selection[0] if (index in chosen) == (step.op == "keep")]
            self._selection = (chosen, frozenset(self.needs))
        elif step.op == "attempt":
            self.needs |= self._sources["presence"]
            self._attempt = (bool(set(self._group(step.objects[0])) - self.removed), frozenset(self.needs))
            if self._attempt[0]:
                self._edit(step._replace(op="remove"))
        elif step.op not in ("remark", "show"):
            self._edit(step)

    def _edit(self, step: Step) -> None:
        if step.op in ("undo", "correct_paint", "correct_removal"):
            undone = self.edits.pop()
            self.items, self.removed = undone.items, undone.removed
            self.needs |= self._sources[undone.aspect]
            self._sources[undone.aspect] = frozenset(self.needs)
            if step.op == "undo":
                return
            if step.op == "correct_paint":
                self.meant.append(undone.target)
        for reference in step.objects:
            self._find(reference)
        first, last, items = self.meant[0].position, self.meant[-1].position, list(self.items)
        removed, aspect = self.removed, "place"
        if step.op in ("paint", "correct_paint"):
            items[first], aspect = replace(items[first], color=step.values[0]), f"color {first}"
        elif step.op in ("remove", "correct_removal"):
            removed, aspect = removed | {first}, "presence"
        elif step.op == "swap":
            for index, other in ((first, self.items[last]), (last, self.items[first])):
                items[index] = replace(items[index], box=other.box, cell=other.cell)
        else:
            (empty,) = set(CELLS) - {item.cell for item in items}
            row, column = divmod(CELLS.index(empty), 3)
            box = (column / 3, row / 3, (column + 1) / 3, (row + 1) / 3)
            items[first] = replace(items[first], box=box, cell=empty)
        self.edits.append(Edit(aspect, self.meant[0], self.items, self.removed))
        self.items, self.removed = tuple(items), removed
        self._sources[aspect] |= self.needs
