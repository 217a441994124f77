"""The heads that the paper compares its memory with, and a plain mean. It gives no equations for them.

Each works on one vector for a round: its embedding, plus a learned correction that starts at zero.
"""

import torch
from torch import Tensor, nn

from camvr.retrieval.maqiu.config import MaqiuConfig
from camvr.retrieval.maqiu.demands import Demands
from camvr.retrieval.maqiu.fusion import Carried, Fusion, Round, zero_linear


class SignedSum(Fusion):
    """The search with no head: what is wanted, less what is denied. It has no weights."""

    def __init__(self, config: MaqiuConfig, *, text_dim: int, image_dim: int) -> None:
        super().__init__(config)

    def fuse(self, number: int, text: Round, carried: Carried, seen: Tensor | None) -> tuple[Tensor, Carried]:
        demands = Demands.after(Demands(*carried) if carried else None, text)
        return demands.plain_query(), tuple(demands)


class MeanFusion(Fusion):
    def __init__(self, config: MaqiuConfig, *, text_dim: int, image_dim: int) -> None:
        super().__init__(config)
        self.correction = zero_linear(text_dim, image_dim)

    def feature(self, text: Round) -> Tensor:
        """(b, d)"""
        return text.embedding + self.correction(text.summary).float()

    def combine(self, number: int, earlier: Tensor, feature: Tensor) -> Tensor:
        return earlier + (feature - earlier) / (number + 1)

    def fuse(self, number: int, text: Round, carried: Carried, seen: Tensor | None) -> tuple[Tensor, Carried]:
        # Round 0 has nothing earlier, and stands in for it, so that every weight has a part in every round.
        feature = self.feature(text)
        query = self.combine(number, carried[0] if carried else feature, feature)
        return query, (query,)


class IterativeWeightedSum(MeanFusion):
    """IWS. The new round's share is learned, and starts at a half."""

    def __init__(self, config: MaqiuConfig, *, text_dim: int, image_dim: int) -> None:
        super().__init__(config, text_dim=text_dim, image_dim=image_dim)
        self.share = nn.Parameter(torch.zeros(1))

    def combine(self, number: int, earlier: Tensor, feature: Tensor) -> Tensor:
        return earlier + (feature - earlier) * torch.sigmoid(self.share.float())


class IterativeConcatenation(MeanFusion):
    """ICF. With `zero_shot_start`, the MLP starts at zero and is added to the running mean."""

    def __init__(self, config: MaqiuConfig, *, text_dim: int, image_dim: int) -> None:
        super().__init__(config, text_dim=text_dim, image_dim=image_dim)
        width = config.memory_dim or text_dim
        last = (zero_linear if config.zero_shot_start else nn.Linear)(width, image_dim)
        self.mlp = nn.Sequential(nn.LayerNorm(2 * image_dim), nn.Linear(2 * image_dim, width), nn.GELU(), last)

    def combine(self, number: int, earlier: Tensor, feature: Tensor) -> Tensor:
        fused = self.mlp(torch.cat([earlier, feature], dim=-1).to(self.correction.weight.dtype)).float()
        return fused + super().combine(number, earlier, feature) if self.config.zero_shot_start else fused


class SimilarityAggregation(MeanFusion):
    """Sim-Agg: all rounds so far, weighted by a softmax over each one's cosine to their mean."""

    def fuse(self, number: int, text: Round, carried: Carried, seen: Tensor | None) -> tuple[Tensor, Carried]:
        features = torch.cat([*carried, self.feature(text)[:, None]], dim=1)  # (b, r, d)
        weights = torch.cosine_similarity(features, features.mean(dim=1, keepdim=True), dim=-1).softmax(dim=1)
        return (weights[..., None] * features).sum(dim=1), (features,)
