"""Ways to turn a dialogue into a query after each round."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from camvr.encoders.base import Encoder
from camvr.retrieval.maqiu import MaqiuConfig, MaqiuModel
from camvr.retrieval.maqiu.checkpoint import FIRST_SETTINGS
from camvr.retrieval.maqiu.gallery import Gallery

Rounds = Sequence[str]

_SAFE_MARGIN = 16  # tokens past the limit, after which more text cannot change what is kept


class SearchSystem(ABC):
    @abstractmethod
    def queries(self, dialogues: Sequence[Rounds], gallery: Gallery) -> list[Tensor]:
        """(r, d) for each dialogue."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """What a report records, and what must stay the same to resume."""

    @abstractmethod
    def overflow(self, dialogues: Sequence[Rounds]) -> dict[str, Any]:
        """How many texts of each round are longer than the encoder takes, and what becomes of them."""


def _count_long(encoder: Encoder, dialogues: Sequence[Rounds], fate: str) -> dict[str, Any]:
    counts = [0] * max(map(len, dialogues))
    is_long = {text: encoder.count_tokens(text) > encoder.max_tokens for own in dialogues for text in own}
    for texts in dialogues:
        for number, text in enumerate(texts):
            counts[number] += is_long[text]
    return {"max_tokens": encoder.max_tokens, "by_round": counts, "fate": fate}


class TextSystem(SearchSystem):
    """One text for each round, embedded as it is: ChatIR's joined history, or PlugIR's rewritten query."""

    def __init__(self, encoder: Encoder, method: str) -> None:
        self.encoder, self.method, self.cut = encoder, method, method != "joined_whole"

    def _texts(self, rounds: Rounds) -> Rounds:
        if self.method == "rewritten":
            return rounds
        texts = [rounds[0]]
        for text in rounds[1:]:
            is_full = self.cut and self.encoder.count_tokens(texts[-1]) > self.encoder.max_tokens + _SAFE_MARGIN
            texts.append(texts[-1] if is_full else f"{texts[-1]}, {text}")
        return texts

    def queries(self, dialogues: Sequence[Rounds], gallery: Gallery) -> list[Tensor]:
        texts = [text for rounds in dialogues for text in self._texts(rounds)]
        embeddings = torch.from_numpy(self.encoder.embed_texts(texts, cut=self.cut, progress=False))
        return list(embeddings.to(gallery.vectors.device).split([len(rounds) for rounds in dialogues]))

    def describe(self) -> dict[str, Any]:
        return {"method": self.method}

    def overflow(self, dialogues: Sequence[Rounds]) -> dict[str, Any]:
        fate = "cut at the end" if self.cut else "read in pieces"
        return _count_long(self.encoder, [self._texts(rounds) for rounds in dialogues], fate)


class HeadSystem(SearchSystem):
    def __init__(self, model: MaqiuModel, *, is_trained: bool) -> None:
        self.model, self.is_trained = model, is_trained

    @classmethod
    def untrained(cls, encoder: Encoder, method: str) -> "HeadSystem":
        fusion: Any = "memory" if method == "untrained" else method
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            config = MaqiuConfig(fusion=fusion, clauses=method in ("signed", "untrained"))
            return cls(MaqiuModel(encoder, config), is_trained=False)

    @torch.no_grad()
    def queries(self, dialogues: Sequence[Rounds], gallery: Gallery) -> list[Tensor]:
        queries = self.model(dialogues, gallery).queries
        return [own[: len(rounds)] for own, rounds in zip(queries, dialogues, strict=True)]

    def describe(self) -> dict[str, Any]:
        # Without the settings that stored runs lack, where they are as in those runs.
        config = {
            key: value for key, value in asdict(self.model.config).items() if (key, value) not in FIRST_SETTINGS.items()
        }
        head = {"model_id": self.model.fingerprint(), "config": config}
        return {"method": self.model.config.fusion, "trained": self.is_trained, **head}

    def overflow(self, dialogues: Sequence[Rounds]) -> dict[str, Any]:
        return _count_long(self.model.encoder, dialogues, "read in pieces")
