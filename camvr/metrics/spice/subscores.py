"""The F-score over all tuples, and over each kind that the SPICE paper reports (its Table 2)."""

from collections.abc import Callable, Sequence

from camvr.metrics.spice import lexicon
from camvr.metrics.spice.graph import Counts, Proposition, compare
from camvr.metrics.spice.wordnet import spelling


def _attribute_among(words: frozenset[str]) -> Callable[[Proposition], bool]:
    spellings = frozenset(map(spelling, words))
    return lambda one: len(one) == 2 and not spellings.isdisjoint(one[1])


KINDS: dict[str, Callable[[Proposition], bool]] = {
    "spice": lambda one: True,
    "spice_object": lambda one: len(one) == 1,
    "spice_attribute": lambda one: len(one) == 2,
    "spice_relation": lambda one: len(one) == 3,
    "spice_color": _attribute_among(lexicon.COLORS),
    "spice_count": _attribute_among(lexicon.COUNTS),
    "spice_size": _attribute_among(lexicon.SIZES),
}


def compare_by_kind(candidate: Sequence[Proposition], reference: Sequence[Proposition]) -> dict[str, Counts]:
    return {name: compare([*filter(fits, candidate)], [*filter(fits, reference)]) for name, fits in KINDS.items()}
