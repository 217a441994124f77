"""Exact search over embeddings that are held in memory, for training and scoring."""

import torch
from torch import Tensor


class Gallery:
    """Cosines are float32 even under autocast: in bfloat16, close pictures would tie."""

    def __init__(self, vectors: Tensor) -> None:
        self.vectors = vectors  # (pictures, d), of length 1

    def cosines(self, queries: Tensor) -> Tensor:
        """(..., d) -> (..., pictures)"""
        with torch.autocast(self.vectors.device.type, enabled=False):
            return queries.float() @ self.vectors.T

    def best_rows(self, queries: Tensor, count: int) -> Tensor:
        """(b, d) -> (b, count), or fewer in a smaller gallery."""
        return self.cosines(queries).topk(min(count, len(self.vectors))).indices

    def ranks(self, queries: Tensor, targets: Tensor) -> Tensor:
        """Each target's place, from 0. A tie counts against it. (b, r, d), (b,) -> (b, r)"""
        cosines = self.cosines(queries)
        own = cosines.gather(2, targets[:, None, None].expand(-1, queries.shape[1], 1))
        return (~(cosines < own)).sum(dim=2) - 1  # written so that a query of NaN comes last
