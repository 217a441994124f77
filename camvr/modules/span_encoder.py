"""Encodes a span or a question (Eq. 5)."""

import torch
from einops import rearrange
from torch import Tensor, nn

from camvr.modules.attention import Attention

_WORD_SWAPS = 0.08
_WORD_NOISE = 0.25


class SpanEncoder(nn.Module):
    """One transformer layer, and an attention pool with several heads."""

    def __init__(self, *, dim: int, heads: int) -> None:
        super().__init__()
        # Word order comes from a convolution, not a position table, so a question may have any length.
        self.neighbours = nn.Conv1d(dim, dim, kernel_size=5, padding=2, groups=heads)
        self.attention = Attention(query_dim=dim, dim=dim, heads=heads)
        self.mlp = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 2 * dim), nn.GELU(), nn.Linear(2 * dim, dim))
        self.norm = nn.LayerNorm(dim)
        self.pool = nn.Linear(dim, heads)

    def forward(self, words: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """(b, t, d), (b, t) -> the encoded words (b, t, d), and one vector for them all (b, d)"""
        if self.training:
            words = _disturbed(words, mask)
        text = words * mask[..., None]
        text = text + nn.functional.gelu(self.neighbours(text.mT).mT)
        text = text + self.attention(text, text, mask)
        text = self.norm(text + self.mlp(text))
        weights = self.pool(text).masked_fill(~mask[..., None], -1e4).softmax(dim=1)  # (b, t, h)
        by_head = rearrange(text, "b t (h c) -> b t h c", h=weights.shape[-1])
        return text, (weights[..., None] * by_head).sum(dim=1).flatten(1)


def _disturbed(words: Tensor, mask: Tensor) -> Tensor:
    """Some words become others and all move a little, so that no one wording is relied on."""
    strangers = torch.randn_like(words)
    swapped = (torch.rand_like(words[..., 0]) < _WORD_SWAPS) & mask
    size = words.detach().square().mean(dim=-1, keepdim=True).sqrt()
    return torch.where(swapped[..., None], size * strangers, words + _WORD_NOISE * size * strangers)
