"""The interface of a head, which takes rounds one by one and gives a query after each."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from camvr.retrieval.maqiu.config import MaqiuConfig
from camvr.retrieval.maqiu.rounds import Round

Carried = tuple[Tensor, ...]  # what one round hands to the next, each with the batch first; empty before round 0
Look = Callable[[Tensor], Tensor]  # Eq. 9: queries (b, d) -> the embeddings of their best pictures (b, k, d)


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
