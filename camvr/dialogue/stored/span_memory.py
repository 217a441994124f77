"""The VCMU in its span form: a slot keeps a sentence whole, and what is learned is which to keep and to recall."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from camvr.dialogue.stored.span_encoder import SpanEncoder
from camvr.dialogue.stored.span_read import SpanRead
from camvr.dialogue.stored.vector_memory import HEADS

_GROUP = 48


class SpanVCMU(nn.Module):
    def __init__(self, *, dim: int) -> None:
        super().__init__()
        self.encoder = SpanEncoder(dim=dim, heads=HEADS)
        self.worth = nn.Linear(dim, 1)
        self.read = SpanRead(dim=dim)

    def encode(self, words: Tensor, rows: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Eq. 5 for texts given as `rows` (b, t) of `words` (u, d): their words (b, t, d), and their keys (b, d)."""
        order = mask.sum(dim=1).argsort(stable=True)
        encoded, keys = [], []
        for group in order.split(_GROUP):  # of like lengths, since most texts fill a third of the longest
            length = max(1, int(mask[group[-1]].sum()))
            text, key = self.encoder(F.embedding(rows[group, :length], words), mask[group, :length])
            encoded.append(F.pad(text, (0, 0, 0, rows.shape[1] - length)))
            keys.append(key)
        back = order.argsort()
        return torch.cat(encoded).index_select(0, back), torch.cat(keys).index_select(0, back)
