"""The paper's write (Eqs. 6-8) and read (Eqs. 9-13). With no `share` and no `bias`, they are so to the letter."""

import torch
from torch import Tensor, nn


class GatedWrite(nn.Module):
    def __init__(self, *, input_dim: int, dim: int) -> None:
        super().__init__()
        self.gate = nn.Linear(input_dim + dim, dim)
        self.candidate = nn.Linear(input_dim + dim, dim)

    def forward(self, memory: Tensor, encoded: Tensor, share: Tensor | float = 1.0) -> tuple[Tensor, Tensor]:
        """The new memory and the gate, both (..., r, d).

        `encoded` is (..., r, input_dim), or (..., 1, input_dim) for every slot alike. `share`, (..., r, 1), is how far
        each slot's gate can open.
        """
        joined = torch.cat([encoded.expand(*memory.shape[:-1], -1), memory], dim=-1)
        gate = share * torch.sigmoid(self.gate(joined))  # Eq. 6
        candidate = torch.tanh(self.candidate(joined))  # Eq. 7
        return (1 - gate) * memory + gate * candidate, gate  # Eq. 8


class AttentionRead(nn.Module):
    def __init__(self, *, query_dim: int, dim: int) -> None:
        super().__init__()
        self.query = nn.Linear(query_dim, dim, bias=False)
        self.key = nn.Linear(dim, dim, bias=False)
        self.value = nn.Linear(dim, dim, bias=False)

    def forward(self, memory: Tensor, question: Tensor, bias: Tensor | float = 0.0) -> Tensor:
        """(..., r, d), (..., t, query_dim), and a `bias` for each slot -> (..., t, d)"""
        query, key, value = self.query(question), self.key(memory), self.value(memory)  # Eqs. 9-11
        attention = torch.softmax(query @ key.mT / key.shape[-1] ** 0.5 + bias, dim=-1)  # Eq. 12
        return attention @ value  # Eq. 13
