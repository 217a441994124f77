"""What the parts of CCS need from an NLI model."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

Pair = tuple[str, str]  # premise, hypothesis


class Verdict(NamedTuple):
    entailment: float
    contradiction: float


class Judge(Protocol):
    def verdicts(self, pairs: Iterable[Pair], title: str) -> Mapping[Pair, Verdict]:
        """At least for these pairs. `title` is for the progress bar."""

    def word_vector(self, word: str) -> np.ndarray:
        """Of unit length. Related words have a high cosine."""
