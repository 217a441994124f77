"""The write and the read that both memories are made of.

By default they are the VCMU's to the letter (CAMVR's Eqs. 6-8 and 9-13). MAQIU's X-Attn is a read with several heads,
followed by a write with no gate.
"""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F


class GatedWrite(nn.Module):
    """With `gated=False`, all that is offered is added to a slot, which is then normalised."""

    def __init__(self, *, input_dim: int, dim: int, gated: bool = True) -> None:
        super().__init__()
        self.gated = gated
        if gated:
            self.gate = nn.Linear(input_dim + dim, dim)
            self.candidate = nn.Linear(input_dim + dim, dim)
        else:
            self.norm = nn.LayerNorm(dim)

    def forward(self, memory: Tensor, encoded: Tensor, share: Tensor | float = 1.0) -> tuple[Tensor, Tensor]:
        """The new memory and the gate, both (..., r, d).

        `encoded` is (..., r, input_dim), or (..., 1, input_dim) for every slot alike. `share`, (..., r, 1), is how far
        each slot's gate can open.
        """
        if self.gated:
            joined = torch.cat([encoded.expand(*memory.shape[:-1], -1), memory], dim=-1)
            gate = share * torch.sigmoid(self.gate(joined))  # Eq. 6
            candidate = torch.tanh(self.candidate(joined))  # Eq. 7
        else:
            gate, candidate = share * torch.ones_like(memory), self.norm(memory + encoded)
        return (1 - gate) * memory + gate * candidate, gate  # Eq. 8


class AttentionRead(nn.Module):
    """Several `heads` are joined by a layer, and then every projection has a bias, as in a transformer."""

    def __init__(self, *, query_dim: int, dim: int, heads: int = 1, dropout: float = 0.0) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.query = nn.Linear(query_dim, dim, bias=heads > 1)
        self.key = nn.Linear(dim, dim, bias=heads > 1)
        self.value = nn.Linear(dim, dim, bias=heads > 1)
        self.out = nn.Linear(dim, dim) if heads > 1 else nn.Identity()

    def forward(self, memory: Tensor, question: Tensor, bias: Tensor | None = None) -> Tensor:
        """(..., r, d), (..., t, query_dim), and a `bias` for each slot, (..., r) -> (..., t, d)"""
        projected = self.query(question), self.key(memory), self.value(memory)  # Eqs. 9-11
        query, key, value = (rearrange(one, "... n (h c) -> ... h n c", h=self.heads) for one in projected)
        logits = query @ key.mT / key.shape[-1] ** 0.5
        attention = torch.softmax(logits if bias is None else logits + bias[..., None, None, :], dim=-1)  # Eq. 12
        gathered = F.dropout(attention, self.dropout, self.training) @ value  # Eq. 13
        return F.dropout(self.out(rearrange(gathered, "... h t c -> ... t (h c)")), self.dropout, self.training)
