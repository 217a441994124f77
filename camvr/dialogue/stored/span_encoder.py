"""Encodes a span or a question (Eq. 5)."""

from einops import rearrange
from torch import Tensor, nn

from camvr.dialogue.stored.attention import Attention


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
        text = words * mask[..., None]
        text = text + nn.functional.gelu(self.neighbours(text.mT).mT)
        text = text + self.attention(text, text, mask)
        text = self.norm(text + self.mlp(text))
        weights = self.pool(text).masked_fill(~mask[..., None], -1e4).softmax(dim=1)  # (b, t, h)
        by_head = rearrange(text, "b t (h c) -> b t h c", h=weights.shape[-1])
        return text, (weights[..., None] * by_head).sum(dim=1).flatten(1)
