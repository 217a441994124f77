"""The control that a memory has to beat: BM25 and an untrained sentence encoder over a dialogue's earlier turns."""

from collections.abc import Callable, Sequence

import bm25s
import numpy as np
import torch

from camvr.backbones import Exchange
from camvr.dialogue.memory.encoders import open_sentence_encoder
from camvr.dialogue.memory.spans import Span, spans_of
from camvr.dialogue.memory.words import terms
from camvr.encoders.sentences import SentenceEncoder

_PASSAGE_SHARE = 0.5  # of the budget, at most
_BEFORE = 0.5  # the weight of the passage before: a reply often names nothing of what it replies to


def open_encoder(name: str) -> SentenceEncoder:
    return open_sentence_encoder(
        name, None, f"cuda:{torch.cuda.current_device()}" if torch.cuda.is_available() else "cpu"
    )


def _z_scores(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean()) / (scores.std() or 1)


class Retriever:
    """For one dialogue. Each passage is encoded once, when it is first searched."""

    def __init__(self, encoder: str, count: Callable[[str], int], budget: int) -> None:
        self.encoder, self.count, self.most = open_encoder(encoder), count, max(1, int(_PASSAGE_SHARE * budget))
        self.passages: list[Span] = []
        self._turns = 0
        self._terms: list[list[str]] = []
        self._vectors = np.zeros((0, self.encoder.model.config.hidden_size), dtype=np.float32)
        self._index: bm25s.BM25 | None = None

    def update(self, said: Sequence[Exchange]) -> None:
        """`said` is every turn so far."""
        turns = enumerate(said[self._turns :], start=self._turns)
        if not (new := [one for place, turn in turns for one in spans_of(place, turn, self.count, self.most)]):
            return
        self._turns, self.passages = len(said), self.passages + new
        texts = [f"{one.question}\n{one.answer}".strip() for one in new]
        self._terms += map(terms, texts)
        self._vectors = np.concatenate([self._vectors, self.encoder(texts).numpy()])
        if any(self._terms):
            self._index = bm25s.BM25()
            self._index.index(self._terms, show_progress=False)

    def ranked(self, question: str) -> list[int]:
        """The passages, best first. Of equals, the later one is the likelier to be true."""
        if not self.passages:
            return []
        scores = _z_scores(self._vectors @ self.encoder([question], are_queries=True).numpy()[0])
        if self._index and (asked := terms(question)):
            scores = scores + _z_scores(self._index.get_scores(asked))
        scores[1:] += _BEFORE * scores[:-1]
        return np.argsort(scores, kind="stable")[::-1].tolist()
