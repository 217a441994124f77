"""The attention that the stored forms were trained with."""

from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F


def masked_mean(vectors: Tensor, mask: Tensor) -> Tensor:
    """(b, t, c), (b, t) -> (b, c)"""
    return (vectors * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True).clamp(min=1)


class Attention(nn.Module):
    """Queries of width `query_dim` gather from sources of width `dim`. Both are normalised on the way in."""

    def __init__(self, *, query_dim: int, dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Sequential(nn.LayerNorm(query_dim), nn.Linear(query_dim, dim))
        self.key_value = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 2 * dim))
        self.out = nn.Linear(dim, dim, bias=False)

    def forward(self, queries: Tensor, sources: Tensor, mask: Tensor) -> Tensor:
        """(b, q, query_dim), (b, s, dim), (b, s) -> (b, q, dim). A row with no real source gets zeros."""
        query = rearrange(self.query(queries), "b q (h c) -> b h q c", h=self.heads)
        key, value = rearrange(self.key_value(sources), "b s (two h c) -> two b h s c", two=2, h=self.heads)
        has_source = mask.any(dim=1, keepdim=True)  # attention kernels disagree on a row that is all masked
        gathered = F.scaled_dot_product_attention(query, key, value, attn_mask=(mask | ~has_source)[:, None, None])
        return self.out(rearrange(gathered, "b h q c -> b q (h c)")) * has_source[..., None]
