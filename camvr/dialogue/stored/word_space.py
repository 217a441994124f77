"""The way from the backbone's embeddings into the memory's width, and back (Eq. 19)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# A read much shorter than this (a word has length 1) fades to the mean embedding rather than being blown up.
_BLANK_LENGTH = 0.3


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
