"""The interface of a head, which takes encoded rounds one by one and gives a query after each."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from camvr.encoders.base import EncodedText
from camvr.retrieval.maqiu.clauses import UNWANTED, WANTED, Clause, gist, stem
from camvr.retrieval.maqiu.config import MaqiuConfig

# Their mean is what all texts have in common. A thing's own direction is its embedding less that.
UNRELATED = ("a house", "trees", "a woman", "food", "an animal", "furniture", "a road", "water", "tools", "clothes")

Carried = tuple[Tensor, ...]  # what one round hands to the next, each with the batch first; empty before round 0
Look = Callable[[Tensor], Tensor]  # Eq. 9: queries (b, d) -> the embeddings of their best pictures (b, k, d)


class Round(NamedTuple):
    """A round as a head takes it: its clauses, each encoded alone.

    The first four fields are an `EncodedText`'s, of all the clauses together, each with its sign.
    """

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


class Fusion(nn.Module, ABC):
    """The module holds no dialogue. Every one is made with `(config, text_dim=, image_dim=)`."""

    def __init__(self, config: MaqiuConfig) -> None:
        super().__init__()
        self.config = config

    @abstractmethod
    def fuse(self, number: int, text: Round, carried: Carried, seen: Tensor | None) -> tuple[Tensor, Carried]:
        """A query (b, d) of any length, and what to carry on."""

    def step(self, number: int, text: Round, carried: Carried, seen: Tensor | None) -> tuple[Tensor, Carried]:
        """Round `number`, from 0. `seen` is the last round's best pictures. The query is float32, of length 1."""
        weight = next(self.parameters(), text.embedding)
        text = text._replace(tokens=text.tokens.to(weight), summary=text.summary.to(weight))
        query, carried = self.fuse(number, text, carried, None if seen is None else seen.to(weight))
        return F.normalize(query.float(), dim=-1), carried

    def forward(self, *rounds: Tensor, look: Look) -> Tensor:
        """Whole dialogues, as the parts of a `Round` with (r, b) in place of b. -> (b, r, d)

        They come apart because ZeRO-3 learns that a module's backward is over from the gradients of its arguments.
        """
        queries: list[Tensor] = []
        carried: Carried = ()
        for number, text in enumerate(map(Round, *rounds)):
            seen = look(queries[-1].detach()) if number and self.config.history_size else None
            query, carried = self.step(number, text, carried, seen)
            queries.append(query)
        return torch.stack(queries, dim=1)


def zero_linear(inputs: int, outputs: int) -> nn.Linear:
    """A layer that adds nothing until it is trained."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
