"""CIDEr-D (Vedantam et al., 2015, section 8), with the values of the COCO caption scorers."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from camvr.data import Prediction
from camvr.errors import InputError
from camvr.metrics.measured import Item, Measured, MetricOptions
from camvr.metrics.ptb import tokenize

_ORDERS = (1, 2, 3, 4)
_SIGMA = 6.0

Gram = tuple[str, ...]


def _grams(words: Gram) -> list[Gram]:
    return [words[start : start + order] for order in _ORDERS for start in range(len(words) - order + 1)]


class _Vectors(NamedTuple):
    """A text's TF-IDF vectors, of all the orders together."""

    weights: dict[Gram, float]
    norms: list[float]  # by order, from 1
    length: int


class CiderD:
    """A word weighs by its rarity among these references, so scores compare only within one set."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        # Answers repeat a great deal, so each text and each pair of texts is worked out once.
        self._grams = cache(lambda text: _grams(tokenize(text)))
        self._vectors, self._similarity = cache(self._make_vectors), cache(self._compare)
        self.log_size = math.log(len(references))
        self.documents = Counter(gram for texts in references for gram in set().union(*map(self._grams, texts)))
        self._rarity = {gram: self.log_size - math.log(count) for gram, count in self.documents.items()}

    def _make_vectors(self, text: str) -> _Vectors:
        weights, squares = dict[Gram, float](), [0.0] * (len(_ORDERS) + 1)
        for gram in self._grams(text):
            weights[gram] = weights.get(gram, 0.0) + self._rarity.get(gram, self.log_size)
        for gram, weight in weights.items():
            squares[len(gram)] += weight * weight
        return _Vectors(weights, list(map(math.sqrt, squares)), len(tokenize(text)))

    def _compare(self, candidate: str, reference: str) -> float:
        ours, theirs, total = self._vectors(candidate), self._vectors(reference), 0.0
        if ours is theirs:
            return sum(map(bool, ours.norms))
        for gram, own in ours.weights.items():
            if other := theirs.weights.get(gram):
                total += min(own, other) * other / (ours.norms[len(gram)] * theirs.norms[len(gram)])
        gap = max(ours.length, 1) - max(theirs.length, 1)  # the scorers count a text's length in bigrams
        return total * math.exp(-(gap**2) / (2 * _SIGMA**2))

    def __call__(self, candidate: str, references: Sequence[str]) -> float:
        total = sum([self._similarity(candidate, reference) for reference in references])
        return 10 * total / (len(_ORDERS) * len(references))


def require(rows: Sequence[Prediction], options: MetricOptions) -> None:
    if sum(bool(row.references) for row in rows) == 1:
        raise InputError("CIDEr weighs words by their rarity in the set, so one turn always scores 0. Give it more.")


def measure(rows: Sequence[Prediction], options: MetricOptions) -> Measured:
    if not (rows := [row for row in rows if row.references]):
        return Measured({"cider": []})
    cider = CiderD([row.references for row in rows])
    ceiling = math.fsum(max([cider(text, row.references) for text in set(row.references)]) for row in rows) / len(rows)
    return Measured(
        {"cider": [Item(row, cider(row.prediction, row.references)) for row in rows]},
        details={"variant": "CIDEr-D", "ceiling": ceiling, "idf_turns": len(rows)},
        note=f"cider is CIDEr-D, with word weights from all {len(rows):,} turns. Its ceiling here, for answers that "
        f"equal their best reference, is {100 * ceiling:.1f}.",
    )
