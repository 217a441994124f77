"""The way from the backbone's embeddings into the memory's width, and back (Eq. 19)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# A read much shorter than this (a word has length 1) fades to the mean embedding rather than being blown up.
_BLANK_LENGTH = 0.3
_BLOCK_ROWS = 50_000


class WordSpace(nn.Module):
    """One projection from the text width serves text and image tokens, which keeps a 13B adapter small."""

    mean: Tensor
    radius: Tensor

    def __init__(self, *, text_dim: int, dim: int) -> None:
        super().__init__()
        self.inward = nn.Linear(text_dim, dim, bias=False)
        self.outward = nn.Linear(dim, text_dim, bias=False)  # Proj_C
        self.scale = dim**0.5  # brings a unit vector's entries to about 1
        self.register_buffer("mean", torch.zeros(text_dim))
        self.register_buffer("radius", torch.ones(()))

    @torch.no_grad()
    def fit(self, embeddings: Tensor) -> None:
        """Start from the principal axes of an embedding table (vocabulary, D), so that a word comes back as itself."""
        blocks = embeddings.split(_BLOCK_ROWS)  # a 7B model's table is 2.5 GB in float32
        total = sum((block.to(self.mean).sum(dim=0) for block in blocks), torch.zeros_like(self.mean))
        self.mean.copy_(total / len(embeddings))
        self.radius.copy_(torch.cat([(block.to(self.mean) - self.mean).norm(dim=-1) for block in blocks]).mean())
        spread = sum(directions.T @ directions for directions in map(self.direction, blocks))
        axes = torch.linalg.eigh(spread).eigenvectors[:, -self.inward.out_features :]  # (D, k)
        # A random rotation gives every address head an even share of the strong axes.
        rotation = nn.init.orthogonal_(torch.empty(self.inward.out_features, axes.shape[1])).to(axes)  # (d, k)
        self.inward.weight.copy_(rotation @ axes.T)
        self.outward.weight.copy_(self.inward.weight.T)

    def direction(self, embeddings: Tensor) -> Tensor:
        """Centred and of length 1: image tokens are some fifty times longer than words. (..., D) -> (..., D)"""
        return F.normalize(embeddings.to(self.mean) - self.mean, dim=-1)

    def forward(self, embeddings: Tensor) -> Tensor:
        """(..., D) -> (..., d)"""
        return self.inward(self.direction(embeddings).to(self.inward.weight.dtype)) * self.scale

    def to_direction(self, context: Tensor) -> Tensor:
        """The inverse of `forward`, up to the centring: length near 1 for a word, near 0 for an empty read."""
        projected = self.outward(context) / self.scale
        return projected * torch.rsqrt(projected.square().sum(dim=-1, keepdim=True) + _BLANK_LENGTH**2)

    def to_embedding(self, context: Tensor) -> Tensor:
        """Eq. 19, at the mean and norm of the words that the decoder knows. (..., d) -> (..., D)"""
        return self.mean + self.radius * self.to_direction(context)
