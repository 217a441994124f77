"""Multi-head attention, for both self- and cross-attention."""

from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F


def masked_mean(vectors: Tensor, mask: Tensor) -> Tensor:
    """(b, t, c), (b, t) -> (b, c)"""
    return (vectors * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True).clamp(min=1)


class Attention(nn.Module):
    """Queries of width `query_dim` gather from sources of width `dim`.

    With `pre_norm`, both are normalised on the way in. Without, the caller normalises what comes out.
    """

    def __init__(self, *, query_dim: int, dim: int, heads: int, pre_norm: bool = True, dropout: float = 0.0) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        norm = nn.LayerNorm if pre_norm else nn.Identity
        self.query = nn.Sequential(norm(query_dim), nn.Linear(query_dim, dim))
        self.key_value = nn.Sequential(norm(dim), nn.Linear(dim, 2 * dim))
        self.out = nn.Linear(dim, dim, bias=not pre_norm)

    def forward(self, queries: Tensor, sources: Tensor, mask: Tensor) -> Tensor:
        """(b, q, query_dim), (b, s, dim), (b, s) -> (b, q, dim). A row with no real source gets zeros."""
        query = rearrange(self.query(queries), "b q (h c) -> b h q c", h=self.heads)
        key, value = rearrange(self.key_value(sources), "b s (two h c) -> two b h s c", two=2, h=self.heads)
        has_source = mask.any(dim=1, keepdim=True)  # attention kernels disagree on a row that is all masked
        gathered = F.scaled_dot_product_attention(
            query, key, value, attn_mask=(mask | ~has_source)[:, None, None], dropout_p=self.dropout * self.training
        )
        return self.out(rearrange(gathered, "b h q c -> b q (h c)")) * has_source[..., None]


class CrossAttention(nn.Module):
    """MAQIU's X-Attn: one attention layer with a residual and a norm, and no feed-forward."""

    def __init__(self, *, dim: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention = Attention(query_dim=dim, dim=dim, heads=heads, pre_norm=False, dropout=dropout)
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(dim)

    def forward(self, queries: Tensor, sources: Tensor, mask: Tensor | None = None) -> Tensor:
        """(b, q, d), (b, s, d), (b, s) -> (b, q, d)"""
        mask = sources.new_ones(sources.shape[:2]).bool() if mask is None else mask
        return self.norm(queries + self.dropout(self.attention(queries, sources, mask)))


class AttentionPool(nn.Module):
    """MAQIU's Eq. 4."""

    def __init__(self, *, dim: int) -> None:
        super().__init__()
        self.score = nn.Linear(dim, 1, bias=False)

    def forward(self, vectors: Tensor) -> Tensor:
        """(b, n, d) -> (b, d)"""
        return (self.score(vectors).softmax(dim=1) * vectors).sum(dim=1)
