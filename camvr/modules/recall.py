"""Which earlier rounds a memory recalls, and how strongly (MAQIU's Eqs. 4-7). `r` counts the stored rounds."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class AttentionPool(nn.Module):
    """Eq. 4."""

    def __init__(self, *, dim: int) -> None:
        super().__init__()
        self.score = nn.Linear(dim, 1, bias=False)

    def forward(self, vectors: Tensor) -> Tensor:
        """(b, n, d) -> (b, d)"""
        return (self.score(vectors).softmax(dim=1) * vectors).sum(dim=1)


def least_similar(current: Tensor, keys: Tensor, count: int) -> Tensor:
    """Weights on the `count` keys that the memory has drifted furthest from. (b, d), (b, r, d) -> (b, r)"""
    cosines = F.cosine_similarity(current[:, None].float(), keys.float(), dim=-1)
    lowest, chosen = cosines.topk(min(count, keys.shape[1]), dim=1, largest=False)  # Eq. 6
    shares = lowest.softmax(dim=1)
    # Eq. 7 would give a lone round the weight 0, and so recall nothing.
    weights = 1 - shares if lowest.shape[1] > 1 else shares
    return torch.zeros_like(cosines).scatter(1, chosen, weights).to(keys.dtype)


def earliest_most(keys: Tensor) -> Tensor:
    """The paper's holistic baseline: every round, in weights that fall evenly and sum to 1. (b, r, d) -> (b, r)"""
    ages = torch.arange(keys.shape[1], 0, -1, device=keys.device)
    return (ages / ages.sum()).to(keys.dtype).expand(len(keys), -1)
