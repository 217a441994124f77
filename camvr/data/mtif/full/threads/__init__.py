"""A thread is one multi-step instruction: its setups, then the questions that depend on them."""

from collections.abc import Callable

from camvr.data.mtif.full.threads import editing, referring, telling
from camvr.data.mtif.full.threads.planner import Plan, Planner


def _correction(planner: Planner) -> Plan:
    return telling.recall(planner, corrected=True) if planner.coin(1 / 3) else editing.correct_edit(planner)


# By the kind of their questions.
THREADS: dict[str, Callable[[Planner], Plan]] = {
    "reference": referring.reference,
    "pronoun": referring.pronoun,
    "spatial": referring.spatial,
    "selection": referring.selection,
    "count": editing.count,
    "recolor": editing.recolor,
    "move": editing.move,
    "remove": editing.remove,
    "correction": _correction,
    "undo": editing.undo,
    "validity": editing.validity,
    "recall": telling.recall,
    "rule": telling.rule,
    "earlier_image": referring.earlier_image,
}
DISTRACTORS: dict[str, Callable[[Planner], Plan]] = {"look": referring.look, "aside": telling.aside}
