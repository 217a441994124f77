"""The steps that a dialogue's program is made of. Each becomes one sentence, and a turn has one or more."""

from collections.abc import Mapping
from typing import Any, NamedTuple

# Picks objects by any of: noun, color, cell, region, side (with noun), name, pronoun, selected.
Reference = Mapping[str, str]

IT: Reference = {"pronoun": "it"}
SELECTED: Reference = {"selected": "only"}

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
    op: str
    objects: tuple[Reference, ...] = ()
    values: tuple[str, ...] = ()
    sort: str = ""  # of the values, where they come from a pool: "color", "city", ...
    about: str = ""  # of a question: "edits", "previous" (the picture before this one), or the picture in view

    def record(self) -> dict[str, Any]:
        return {key: value for key, value in zip(self._fields, self, strict=True) if value}


Line = list[Step]


def main_step(line: Line) -> Step:
    return next((step for step in reversed(line) if step.op != "remark"), line[-1])
