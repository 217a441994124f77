"""Token F1, with LoCoMo's normalisation and its rules for three kinds of question (Maharana et al., 2024)."""

import string
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean

from Stemmer import Stemmer

from camvr.data import Prediction
from camvr.metrics.measured import Item, Measured, MetricOptions, scorable
from camvr.metrics.tokens import capitals, fold, lower, needs_capitals, pattern, space_characters

_DELETED = str.maketrans("", "", string.punctuation)
_OTHER_PUNCTUATION = pattern(r"\p{P}")
_IGNORED = frozenset(("a", "an", "the", "and"))
_ABSTENTIONS = ("not mentioned", "no information available")
_STEMMER = Stemmer("english")


@lru_cache(maxsize=2**14)
def _tokens(text: str) -> Counter[str]:
    """If nothing else is left, "A" or "?" is the answer itself."""
    text = lower(fold(text))
    words = space_characters(_OTHER_PUNCTUATION.sub(" ", text.translate(_DELETED))).split()
    return Counter(_STEMMER.stemWords([word for word in words if word not in _IGNORED] or words or text.split()))


def token_f1(prediction: str, reference: str) -> float:
    if needs_capitals(prediction, reference):
        prediction, reference = capitals(prediction), capitals(reference)
    ours, theirs = _tokens(prediction), _tokens(reference)
    shared = (ours & theirs).total()
    return 2 * shared / (ours.total() + theirs.total()) if shared else 0.0


def _abstains(text: str) -> bool:
    return any(phrase in text.lower() for phrase in _ABSTENTIONS)


def _against(row: Prediction, reference: str) -> float:
    if row.kind == "adversarial" and _abstains(reference):
        return float(_abstains(row.prediction))
    if row.kind == "multi_hop":
        said = row.prediction.split(",")
        return fmean(max(token_f1(one, part) for one in said) for part in reference.split(","))
    return token_f1(row.prediction, reference.split(";")[0] if row.kind == "open_domain" else reference)


def measure(rows: Sequence[Prediction], options: MetricOptions) -> Measured:
    items = [Item(row, max(_against(row, one) for one in row.references)) for row in scorable(rows)]
    note = "f1 is over stemmed words, or characters in scripts without spaces, against the best reference."
    if kinds := sorted({"adversarial", "multi_hop", "open_domain"} & {str(item.row.kind) for item in items}):
        note += f" Turns of these kinds follow LoCoMo's rules: {', '.join(kinds)}."
    return Measured({"f1": items}, note=note)
