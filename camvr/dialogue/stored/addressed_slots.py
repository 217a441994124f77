"""Slots that a word both writes and reads at the same address."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

_SHARPNESS = 80.0


class AddressedSlots(nn.Module):
    """Each word files the words that it came with under its own address, and finds them there later.

    A memory that must learn where to write and where to read at once stays at chance for a long time. With one
    address function for both, recall works from the first step, for any word. Each head addresses its own slice of
    the width, so two words that collide in one head lose only that slice.

    Addresses and gates are computed in float32: in bfloat16 a full claim rounds to 1, whose log1p is infinite.
    """

    def __init__(self, *, slots: int, dim: int, encoder_dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.keys = nn.Parameter(torch.randn(heads, slots, dim // heads))
        self.write_strength = nn.Linear(encoder_dim, 1)
        self.read_strength = nn.Linear(encoder_dim, 1)
        self.partner_query = nn.Linear(encoder_dim, encoder_dim // heads)
        self.partner_key = nn.Linear(encoder_dim, encoder_dim // heads)

    def _by_head(self, vectors: Tensor) -> Tensor:
        return rearrange(vectors.float(), "b t (h c) -> b h t c", h=self.heads)

    def address(self, words: Tensor) -> Tensor:
        """Eq. 12, with a sharp softmax over cosines to fixed keys. (b, t, d) -> (b, h, t, n)"""
        cosines = F.normalize(self._by_head(words), dim=-1) @ F.normalize(self.keys.float(), dim=-1).mT
        # The floor keeps the softmax's tail clear of denormal numbers, which CPUs multiply very slowly.
        logits = (_SHARPNESS * (cosines - cosines.amax(dim=-1, keepdim=True))).clamp(min=-20)
        return torch.softmax(logits, dim=-1)

    def write(self, memory: Tensor, words: Tensor, encoded: Tensor, mask: Tensor) -> Tensor:
        """(b, n, d), (b, t, d), (b, t, e), (b, t) -> (b, n, d)"""
        # Values are mixtures of the words themselves, so a word never trained on is stored as well as any other.
        values = F.scaled_dot_product_attention(
            self.partner_query(encoded), self.partner_key(encoded), words, attn_mask=mask[:, None]
        )  # (b, t, d)
        address = self.address(words)
        strength = torch.sigmoid(self.write_strength(encoded)) * mask[..., None]  # (b, t, 1)
        claims = address / address.amax(dim=-1, keepdim=True) * strength[:, None]  # (b, h, t, n)
        gate = 1 - torch.log1p(-0.999 * claims).sum(dim=2).exp()[..., None]  # Eq. 6, as 1 - prod(1 - claim)
        candidate = claims.mT @ self._by_head(values) / (claims.sum(dim=2)[..., None] + 1e-4)  # Eq. 7
        written = (1 - gate) * self._by_head(memory) + gate * candidate  # Eq. 8
        return rearrange(written, "b h n c -> b n (h c)").to(memory.dtype)

    def read(self, memory: Tensor, words: Tensor, encoded: Tensor) -> Tensor:
        """One context vector for each word. (b, n, d), (b, t, d), (b, t, e) -> (b, t, d)"""
        found = rearrange(self.address(words) @ self._by_head(memory), "b h t c -> b t (h c)")  # Eq. 13
        return found.to(memory.dtype) * torch.sigmoid(self.read_strength(encoded))
