"""The paper's write (Eqs. 6-8) and read (Eqs. 9-13), to the letter."""

import torch
from torch import Tensor, nn


class GatedWrite(nn.Module):
    def __init__(self, *, input_dim: int, dim: int) -> None:
        super().__init__()
        self.gate = nn.Linear(input_dim + dim, dim)
        self.candidate = nn.Linear(input_dim + dim, dim)

    def forward(self, memory: Tensor, encoded: Tensor) -> Tensor:
        """`memory` is (b, n, d). `encoded` is (b, n, e), or (b, 1, e) to give every slot the same input."""
        joined = torch.cat([encoded.expand(-1, memory.shape[1], -1), memory], dim=-1)
        gate = torch.sigmoid(self.gate(joined))  # Eq. 6
        candidate = torch.tanh(self.candidate(joined))  # Eq. 7
        return (1 - gate) * memory + gate * candidate  # Eq. 8


class AttentionRead(nn.Module):
    def __init__(self, *, query_dim: int, dim: int) -> None:
        super().__init__()
        self.query = nn.Linear(query_dim, dim, bias=False)
        self.key = nn.Linear(dim, dim, bias=False)
        self.value = nn.Linear(dim, dim, bias=False)

    def forward(self, memory: Tensor, question: Tensor) -> Tensor:
        """(b, n, d), (b, t, query_dim) -> (b, t, d)"""
        query, key, value = self.query(question), self.key(memory), self.value(memory)  # Eqs. 9-11
        attention = torch.softmax(query @ key.mT / key.shape[-1] ** 0.5, dim=-1)  # Eq. 12
        return attention @ value  # Eq. 13
