"""Which claims are about the same thing, by the NLI model's own word vectors."""

from collections.abc import Sequence

import numpy as np

from camvr.metrics.ccs.claims import Claim
from camvr.metrics.ccs.judge import Judge
from camvr.metrics.ccs.words import singular

_MOST_COMPARED = 3  # earlier claims for each new one, so that the model's work per turn does not grow with the dialogue

# Cosines. With the default model "daytime" and "night" have about 0.2, "hat" and "cap" 0.33, "big" and "large" 0.5.
_FAINT, _UNRELATED = 0.15, 0.24
RELATED_TO_CAPTION = 0.32
RELATED_TO_ANSWER = 0.45  # stricter, since each earlier answer is another chance of a false alarm


class Relevance:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.vectors: dict[frozenset[str], np.ndarray] = {}

    def _matrix(self, topic: frozenset[str]) -> np.ndarray:
        if topic not in self.vectors:
            self.vectors[topic] = np.stack([self.judge.word_vector(singular(word)) for word in sorted(topic)])
        return self.vectors[topic]

    def _matches(self, premise: Claim, claim: Claim) -> np.ndarray:
        """For each word that the claim is about, its best cosine with a word of the premise."""
        if not (premise.words and claim.topic):
            return np.array([float(premise.topic == claim.topic)])
        return (self._matrix(claim.topic) @ self._matrix(premise.words).T).max(axis=1).round(6)

    def weight(self, premise: Claim, claim: Claim, related: float) -> float:
        """From 0 to 1: whether the premise speaks of everything that the claim is about."""
        return float(np.clip((self._matches(premise, claim).min() - _UNRELATED) / (related - _UNRELATED), 0, 1))

    def faint(self, first: Claim, second: Claim) -> bool:
        """Whether two claims may be related, although their words do not settle it."""
        best = max(self._matches(first, second).min(), self._matches(second, first).min())
        return bool(_FAINT <= best < RELATED_TO_ANSWER)

    def nearest(self, claim: Claim, earlier: Sequence[Claim]) -> list[Claim]:
        """The latest wins a tie."""
        others = [other for other in dict.fromkeys(reversed(earlier)) if other.text != claim.text]
        others.sort(key=lambda other: -self._matches(other, claim).mean() - self._matches(claim, other).mean())
        return others[:_MOST_COMPARED]
