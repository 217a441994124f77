"""Scene graphs and their F-score, over all tuples and over each kind (Anderson et al., 2016, section 3.2)."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from camvr.metrics.spice import tree
from camvr.metrics.spice.wordnet import Concept, spelling

Pair = tuple[str, tuple[str, ...]]  # an answer and its references
Fact = tuple[str, ...]  # (object), (object, attribute) or (subject, relation, object)
Proposition = tuple[Concept, ...]  # the same, with synonyms merged

# What a short answer speaks of without naming it: "red", "two", "it is on the table". It is no object of its own,
# and it matches any, since the question is not read. So "two dogs" scores 2/3 against "2".
UNNAMED = ""
_ANYTHING: Concept = frozenset()


class Counts(NamedTuple):
    tp: int
    fp: int
    fn: int

    @property
    def expected(self) -> int:
        """How many tuples the references have."""
        return self.tp + self.fn

    @property
    def f_score(self) -> float:
        return 2 * self.tp / (2 * self.tp + self.fp + self.fn) if self.tp else 0.0


def _merge(concepts: list[Concept], new: Concept) -> int:
    """Join `new` to the first concept that it matches, or append it, and give its position."""
    for position, known in enumerate(concepts):
        if known == new or not known.isdisjoint(new):
            concepts[position] |= new
            return position
    concepts.append(new)
    return len(concepts) - 1


def scene_graph(facts: Iterable[Fact], concept: Callable[[str], Concept]) -> list[Proposition]:
    """One graph of all the facts. Synonymous objects become one, as do their synonymous attributes and relations."""
    objects: list[Concept] = []
    labels: dict[tuple[int, ...], list[Concept]] = {}  # an object's attributes, or a pair's relations
    for fact in facts:
        ends = tuple(_merge(objects, _ANYTHING if name == UNNAMED else concept(name)) for name in fact[::2])
        if len(fact) > 1:
            _merge(labels.setdefault(ends, []), concept(fact[1]))
    graph: list[Proposition] = [(one,) for one in objects if one != _ANYTHING]
    for (first, *second), own in labels.items():
        graph += [(objects[first], label, *(objects[end] for end in second)) for label in own]
    return graph


def _matches(ours: Proposition, theirs: Proposition) -> bool:
    return len(ours) == len(theirs) and all(
        not one.isdisjoint(other) or _ANYTHING in (one, other) for one, other in zip(ours, theirs, strict=True)
    )


def compare(candidate: Sequence[Proposition], reference: Sequence[Proposition]) -> Counts:
    """A candidate's tuple counts if any of the reference's matches it, so that several may share one."""
    matched = sum(any(_matches(ours, theirs) for theirs in reference) for ours in candidate)
    tp = min(matched, len(reference))  # the original lets recall pass 1
    return Counts(tp, len(candidate) - tp, len(reference) - tp)


def _attribute_among(words: frozenset[str]) -> Callable[[Proposition], bool]:
    spellings = frozenset(map(spelling, words))
    return lambda one: len(one) == 2 and not spellings.isdisjoint(one[1])


KINDS: dict[str, Callable[[Proposition], bool]] = {
    "spice": lambda one: True,
    "spice_object": lambda one: len(one) == 1,
    "spice_attribute": lambda one: len(one) == 2,
    "spice_relation": lambda one: len(one) == 3,
    "spice_color": _attribute_among(tree.COLORS),
    "spice_count": _attribute_among(tree.COUNTS),
    "spice_size": _attribute_among(tree.SIZES),
}


def compare_by_kind(candidate: Sequence[Proposition], reference: Sequence[Proposition]) -> dict[str, Counts]:
    """The counts over all tuples, and over each kind that the SPICE paper reports (its Table 2)."""
    return {name: compare([*filter(fits, candidate)], [*filter(fits, reference)]) for name, fits in KINDS.items()}
