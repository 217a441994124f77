"""Turns rounds into what a head takes: their clauses, each encoded alone."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from camvr.backbones.encoders import EncodedText
from camvr.retrieval.maqiu.clauses import UNWANTED, WANTED, Clause, gist, stem

# Their mean is what all texts have in common. A thing's own direction is its embedding less that.
UNRELATED = ("a house", "trees", "a woman", "food", "an animal", "furniture", "a road", "water", "tools", "clothes")


class Round(NamedTuple):
    """The first four are an `EncodedText`'s, of all the clauses together, each with its sign."""

    tokens: Tensor  # (b, t, w)
    mask: Tensor  # (b, t)
    summary: Tensor  # (b, w)
    embedding: Tensor  # (b, d)
    embeddings: Tensor  # (b, c, d): of each clause
    directions: Tensor  # (b, c, d): the same, less what all texts have in common
    signs: Tensor  # (b, c): 0 in padding too
    words: Tensor  # (b, c): how many each has, and 0 in padding
    things: Tensor  # (b, c, 2): a number for what it names, and one for its kind, as "car" is of "red car"

    @classmethod
    def of(cls, clauses: Sequence[Clause], encoded: Mapping[str, EncodedText], common: Tensor) -> "Round":
        """With no batch dimension. `encoded` has each clause's text as a batch of one."""
        own = [encoded[clause.text] for clause in clauses]
        embeddings, summaries = torch.cat([one.embedding for one in own]), torch.cat([one.summary for one in own])
        signs = embeddings.new_tensor([clause.sign for clause in clauses])
        tokens = torch.cat([clause.sign * one.tokens[0] for clause, one in zip(clauses, own, strict=True)])
        directions = embeddings - common
        signed = (signs == WANTED).float() @ embeddings - (signs == UNWANTED).float() @ directions
        names = [stem(gist(clause.text) or clause.text).split() or [clause.text] for clause in clauses]
        things = [[_number(name), _number(name[-1:] if len(name) <= 2 else name)] for name in names]
        counts = signs.new_tensor([len(clause.text.split()) for clause in clauses])
        mask, summary = tokens.new_ones(len(tokens), dtype=torch.bool), signs.to(summaries) @ summaries
        numbers = torch.tensor(things, device=signs.device)
        return cls(tokens, mask, summary, signed, embeddings, directions, signs, counts, numbers)

    @classmethod
    def stack(cls, rounds: Sequence["Round"]) -> "Round":
        return cls(*(pad_sequence(list(parts), batch_first=True) for parts in zip(*rounds, strict=True)))


def _number(words: Sequence[str]) -> int:
    return crc32(" ".join(words).encode()) + 1
