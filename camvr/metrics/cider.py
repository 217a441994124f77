"""CIDEr-D (Vedantam et al., 2015, section 8), with the values of the COCO caption scorers."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from camvr.data import Prediction
from camvr.errors import InputError
from camvr.metrics.measured import Item, Measured, MetricOptions
from camvr.metrics.ptb import tokenize

_ORDERS = (1, 2, 3, 4)
_SIGMA = 6.0

Gram = tuple[str, ...]


def _grams(text: str, order: int) -> Counter[Gram]:
    words = tokenize(text)
    return Counter(words[start : start + order] for start in range(len(words) - order + 1))


class CiderD:
    """A word weighs by its rarity among these references, so scores compare only within one set."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        self.log_size = math.log(len(references))
        self.documents: Counter[Gram] = Counter()
        for texts in references:
            self.documents.update({gram for text in texts for order in _ORDERS for gram in _grams(text, order)})

    def _vector(self, text: str, order: int) -> dict[Gram, float]:
        counts = _grams(text, order).items()
        return {gram: count * (self.log_size - math.log(max(1, self.documents[gram]))) for gram, count in counts}

    def __call__(self, candidate: str, references: Sequence[str]) -> float:
        ours, total = [self._vector(candidate, order) for order in _ORDERS], 0.0
        for reference, repeats in Counter(references).items():
            # The scorers count a text's length in bigrams.
            gap = max(len(tokenize(candidate)), 1) - max(len(tokenize(reference)), 1)
            for order, own in zip(_ORDERS, ours, strict=True):
                other = self._vector(reference, order)
                if shared := sum(min(own[gram], other[gram]) * other[gram] for gram in own if gram in other):
                    cosine = shared / (math.hypot(*own.values()) * math.hypot(*other.values()))
                    total += repeats * cosine * math.exp(-(gap**2) / (2 * _SIGMA**2))
        return 10 * total / (len(_ORDERS) * len(references))


def require(rows: Sequence[Prediction], options: MetricOptions) -> None:
    if sum(bool(row.references) for row in rows) == 1:
        raise InputError("CIDEr weighs words by their rarity in the set, so one turn always scores 0. Give it more.")


def measure(rows: Sequence[Prediction], options: MetricOptions) -> Measured:
    if not (rows := [row for row in rows if row.references]):
        return Measured({"cider": []})
    cider = CiderD([row.references for row in rows])
    ceiling = fmean(max(cider(text, row.references) for text in set(row.references)) for row in rows)
    return Measured(
        {"cider": [Item(row, cider(row.prediction, row.references)) for row in rows]},
        details={"variant": "CIDEr-D", "ceiling": ceiling, "idf_turns": len(rows)},
        note=f"cider is CIDEr-D, with word weights from all {len(rows):,} turns. Its ceiling here, for answers that "
        f"equal their best reference, is {100 * ceiling:.1f}.",
    )
