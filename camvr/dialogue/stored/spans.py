"""Cuts turns into the spans that slots hold, and gathers the tokens that a batch needs."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from camvr.backbones import Backbone, Exchange
from camvr.dialogue.config import CamvrConfig
from camvr.dialogue.stored.span_slots import NO_TOKEN

# Not after an initial or a title, which would part "Dr." from the name.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St|Mt)\.)(?<!\bMrs\.)(?<!\bProf\.)(?:(?<=[.!?])|(?<=[.!?][\"')]))\s+"
    r"|(?<=[\u3002\uff01\uff1f])|\n"
)


def _sentences(backbone: Backbone, text: str, most: int) -> list[list[int]]:
    """A sentence of over `most` tokens comes in even pieces."""
    pieces = []
    for sentence in filter(None, map(str.strip, _SENTENCE_END.split(text))):
        if ids := backbone.word_ids(sentence):
            size = math.ceil(len(ids) / math.ceil(len(ids) / most))
            pieces += [ids[start : start + size] for start in range(0, len(ids), size)]
    return pieces


def turn_spans(backbone: Backbone, config: CamvrConfig, exchange: Exchange) -> list[list[int]]:
    """Every token of a turn, in order. An answer starts in its question's span if it fits: "Red." says little alone."""
    asked = _sentences(backbone, exchange.question, config.span_tokens)
    answered = _sentences(backbone, exchange.answer if config.write_answers else "", config.span_tokens)
    if asked and answered and len(asked[-1]) + len(answered[0]) <= config.span_tokens:
        asked[-1] += answered.pop(0)
    return asked + answered


def padded(rows: Sequence[Sequence[int]], device: torch.device, length: int | None = None) -> Tensor:
    length = length or max(1, *map(len, rows))
    ids = [[*row, *[NO_TOKEN] * (length - len(row))] for row in rows]
    return torch.tensor(ids, dtype=torch.long, device=device).view(len(rows), length)


class Lexicon(NamedTuple):
    """The embeddings of a batch's distinct tokens."""

    ids: Tensor  # (u,), ascending
    embeddings: Tensor  # (u, D)
    newline: int

    @classmethod
    def of(cls, backbone: Backbone, tensors: Iterable[Tensor]) -> "Lexicon":
        newline = backbone.format.plain_ids("\n")[-1]
        every = torch.cat([torch.tensor([newline], device=backbone.device), *(ids.flatten() for ids in tensors)])
        ids = every[every != NO_TOKEN].unique()
        return cls(ids, backbone.embed(ids), newline)

    def rows(self, ids: Tensor) -> Tensor:
        """Padding gets the first row."""
        return torch.searchsorted(self.ids, ids.contiguous())


class Questions(NamedTuple):
    ids: Tensor  # (b, t)
    turn: Tensor  # (b,): how many turns are done
    image_turn: Tensor  # (b,): how many were done when the pictures in view arrived

    @classmethod
    def of(cls, backbone: Backbone, texts: Sequence[str], turns: Sequence[int], arrivals: Sequence[int]) -> "Questions":
        ids = padded([backbone.word_ids(text) for text in texts], backbone.device)
        return cls(ids, torch.tensor(turns, device=ids.device), torch.tensor(arrivals, device=ids.device))
