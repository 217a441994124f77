"""MAQIU's head (Eqs. 1-10)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from camvr.backbones.encoders import EncodedText
from camvr.modules import AttentionPool, CrossAttention, GatedWrite, earliest_most, least_similar
from camvr.retrieval.maqiu.config import HEADS, MaqiuConfig
from camvr.retrieval.maqiu.fusion import Carried, Fusion, zero_linear


class MemoryFusion(Fusion):
    """It carries the memory (b, l, m), round 0's memory, the repository's keys and values (b, r, m), and a sum of the
    rounds' own embeddings (b, d). As in the authors' code, Eqs. 1, 2, 3 and 8 share one block."""

    def __init__(self, config: MaqiuConfig, *, text_dim: int, image_dim: int) -> None:
        super().__init__(config)
        dim = config.memory_dim or text_dim
        self.tokens = nn.Parameter(torch.randn(config.memory_tokens, dim))  # E
        self.narrow = nn.Identity() if dim == text_dim else nn.Linear(text_dim, dim)
        self.attend = CrossAttention(dim=dim, heads=HEADS, dropout=config.dropout)
        self.gated_write = GatedWrite(input_dim=dim, dim=dim) if config.write == "gated" else None
        self.pool = AttentionPool(dim=dim)
        if config.use_visual_history:
            layers = nn.LayerNorm(image_dim), nn.Dropout(config.dropout / 2), nn.Linear(image_dim, dim), nn.ReLU()
            self.project_images = nn.Sequential(*layers)  # FC
            self.refine = CrossAttention(dim=dim, heads=HEADS, dropout=config.dropout)
        self.project_query = nn.Linear(dim, image_dim)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=0.02)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
        if config.zero_shot_start:
            self.project_query = zero_linear(dim, image_dim)
            self.round_weight = zero_linear(dim, 1)

    def fuse(self, number: int, text: EncodedText, carried: Carried, seen: Tensor | None) -> tuple[Tensor, Carried]:
        words, summary = self.narrow(text.tokens), self.narrow(text.summary)
        if number == 0:
            memory = first = self._write(self.tokens.expand(len(words), -1, -1), words, text.mask)  # Eq. 1
            keys, values, total = memory[:, :0], memory[:, :0], torch.zeros_like(text.embedding)
        else:
            memory, first, keys, values, total = carried
            memory = self._write(memory, words, text.mask)  # Eq. 2
        if self.config.use_recall:
            memory = self._recall(number, memory, keys, values)  # Eqs. 6-8
            key, value = self._entry(first, words, text.mask, summary)  # Eqs. 3-4
            keys, values = torch.cat([keys, key[:, None]], dim=1), torch.cat([values, value[:, None]], dim=1)  # Eq. 5
        refined = memory if seen is None else self.refine(memory, self.project_images(seen))  # Eq. 10
        query = self.project_query(self.pool(refined))
        if self.config.zero_shot_start:
            # Untrained, this is the mean of the rounds' embeddings, and the memory adds nothing to it.
            total = total + torch.sigmoid(self.round_weight(summary).float()) * text.embedding
            query = query + F.normalize(total, dim=-1)
        return query, (memory, first, keys, values, total)

    def _write(self, memory: Tensor, words: Tensor, mask: Tensor) -> Tensor:
        attended = self.attend(memory, words, mask)
        return self.gated_write(memory, attended)[0] if self.gated_write else attended

    def _entry(self, first: Tensor, words: Tensor, mask: Tensor, summary: Tensor) -> tuple[Tensor, Tensor]:
        """A round's key and value in the repository, (b, m) each."""
        kinds, vectors = (self.config.recall_key, self.config.recall_value), {"summary": summary}
        if "memory" in kinds:
            vectors["memory"] = self.pool(self.attend(first, words, mask))
        return vectors[kinds[0]], vectors[kinds[1]]

    def _recall(self, number: int, memory: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        if not self.config.recall_caption:  # Eq. 6 counts from round 1
            keys, values = keys[:, 1:], values[:, 1:]
        if number < self.config.recall_from or not keys.shape[1]:
            return memory
        if self.config.recall_rule == "all":
            weights = earliest_most(keys)
        else:
            weights = least_similar(self.pool(memory), keys, self.config.recall_count)  # Eqs. 6-7
        return self.attend(memory, weights[:, None].to(values) @ values)  # Eq. 8
