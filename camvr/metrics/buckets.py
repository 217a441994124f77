"""The groups of turns that scores are reported for."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence

from camvr.data import Prediction
from camvr.errors import InputError
from camvr.metrics.measured import Item

DEFAULT_BUCKETS = "1,2-3,4+"

_EVERY_TURN_TO = 10


def parse_buckets(text: str) -> dict[str, Callable[[Prediction], bool]]:
    """`1,2-3,4+` gives turn_1, turn_2_3 and turn_4_plus, between `all` and `dependent`."""

    def between(first: int, last: float) -> Callable[[Prediction], bool]:
        return lambda row: first <= row.turn <= last

    buckets = {"all": between(1, math.inf)}
    for word in text.replace(",", " ").split() or [""]:
        found = re.fullmatch(r"([1-9]\d{0,8})(?:-(\d{1,9})|(\+))?", word)
        if not found or int(found[2] or found[1]) < int(found[1]):
            raise InputError(f"--buckets takes turns and ranges of them, such as {DEFAULT_BUCKETS}, not '{word}'.")
        name = "turn_" + word.replace("-", "_").replace("+", "_plus")
        buckets[name] = between(int(found[1]), math.inf if found[3] else int(found[2] or found[1]))
    return buckets | {"dependent": lambda row: bool(row.depends_on)}


def _span(number: int, exact_to: int) -> tuple[int, int]:
    """Past `exact_to`, each span is twice as long as the last."""
    if number <= exact_to:
        return number, number
    last = exact_to
    while last < number:
        last *= 2
    return last // 2 + 1, last


def _by_span(items: Sequence[Item], number: Callable[[Prediction], int], exact_to: int) -> dict[str, list[Item]]:
    spans = defaultdict(list)
    for item in items:
        spans[_span(number(item.row), exact_to)].append(item)
    return {str(first) if first == last else f"{first}-{last}": spans[first, last] for first, last in sorted(spans)}


def by_turn(items: Sequence[Item]) -> dict[str, list[Item]]:
    return _by_span(items, lambda row: row.turn, _EVERY_TURN_TO)


def by_distance(items: Sequence[Item]) -> dict[str, list[Item]]:
    """How many turns back the earliest turn that is needed lies."""
    return _by_span([item for item in items if item.row.depends_on], lambda row: row.turn - min(row.depends_on), 2)


def by_kind(items: Sequence[Item]) -> dict[str, list[Item]]:
    kinds = defaultdict(list)
    for item in items:
        if item.row.kind:
            kinds[item.row.kind].append(item)
    return dict(sorted(kinds.items()))


SECTIONS = {"by_kind": by_kind, "by_distance": by_distance, "by_turn": by_turn}
