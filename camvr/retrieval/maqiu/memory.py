"""MAQIU's head (Eqs. 1-10)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from camvr.modules import AttentionRead, GatedWrite
from camvr.retrieval.maqiu.config import HEADS, MaqiuConfig
from camvr.retrieval.maqiu.demands import Demands, DemandsHead
from camvr.retrieval.maqiu.fusion import Carried, Fusion, Round, zero_linear

_PACE = 0.03  # of the memory's own term beside the clauses': small, since it is free to fit the training pictures
_FADED = 0.65  # the power of denial_weight in later rounds: many denials at full weight drown the subject


class AttentionPool(nn.Module):
    """Eq. 4. As in the authors' code, one pooling vector serves the keys, the recall and the query."""

    def __init__(self, *, dim: int) -> None:
        super().__init__()
        self.score = nn.Linear(dim, 1, bias=False)

    def forward(self, vectors: Tensor) -> Tensor:
        """(b, n, d) -> (b, d)"""
        return (self.score(vectors).softmax(dim=1) * vectors).sum(dim=1)


def least_similar(current: Tensor, keys: Tensor, count: int) -> Tensor:
    """Weights on the `count` keys that the memory has drifted furthest from. (b, d), (b, r, d) -> (b, r)"""
    cosines = F.cosine_similarity(current[:, None].float(), keys.float(), dim=-1)
    lowest, chosen = cosines.topk(min(count, keys.shape[1]), dim=1, largest=False)  # Eq. 6
    shares = lowest.softmax(dim=1)
    # Eq. 7 would give a lone round the weight 0, and so recall nothing.
    weights = 1 - shares if lowest.shape[1] > 1 else shares
    return torch.zeros_like(cosines).scatter(1, chosen, weights).to(keys.dtype)


def earliest_most(keys: Tensor) -> Tensor:
    """The paper's holistic baseline: every round, in weights that fall evenly and sum to 1. (b, r, d) -> (b, r)"""
    ages = torch.arange(keys.shape[1], 0, -1, device=keys.device)
    return (ages / ages.sum()).to(keys.dtype).expand(len(keys), -1)


class CrossAttention(nn.Module):
    """X-Attn: the memory reads its sources, and writes what it has read, with no gate."""

    def __init__(self, *, dim: int, dropout: float) -> None:
        super().__init__()
        self.read = AttentionRead(query_dim=dim, dim=dim, heads=HEADS, dropout=dropout)
        self.write = GatedWrite(input_dim=dim, dim=dim, gated=False)

    def forward(self, memory: Tensor, sources: Tensor, mask: Tensor | None = None) -> Tensor:
        """(b, l, m), (b, s, m), (b, s) -> (b, l, m)"""
        return self.write(memory, self.read(sources, memory, None if mask is None else mask.to(memory).log()))[0]


class MemoryFusion(Fusion):
    """It carries the memory (b, l, m), round 0's memory, the repository's keys and values (b, r, m), and then the
    `Demands`, or without clauses a sum of the rounds' embeddings (b, d). As in the authors' code, Eqs. 1, 2, 3 and 8
    share one block."""

    def __init__(self, config: MaqiuConfig, *, text_dim: int, image_dim: int) -> None:
        super().__init__(config)
        dim = config.memory_dim or text_dim
        self.tokens = nn.Parameter(torch.randn(config.memory_tokens, dim))  # E
        self.narrow = nn.Identity() if dim == text_dim else nn.Linear(text_dim, dim)
        self.attend = CrossAttention(dim=dim, dropout=config.dropout)
        self.gated_write = GatedWrite(input_dim=dim, dim=dim) if config.write == "gated" else None
        self.pool = AttentionPool(dim=dim)
        if config.use_visual_history:
            layers = nn.LayerNorm(image_dim), nn.Dropout(config.dropout / 2), nn.Linear(image_dim, dim), nn.ReLU()
            self.project_images = nn.Sequential(*layers)  # FC
            self.refine = CrossAttention(dim=dim, dropout=config.dropout)
        self.project_query = nn.Linear(dim, image_dim)
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.normal_(layer.weight, std=0.02)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
        if config.zero_shot_start:
            self.project_query = zero_linear(dim, image_dim)
            if config.clauses:
                self.demands = DemandsHead(image_dim=image_dim, dim=dim)
            else:
                self.round_weight = zero_linear(dim, 1)

    def fuse(self, number: int, text: Round, carried: Carried, seen: Tensor | None) -> tuple[Tensor, Carried]:
        words, summary = self.narrow(text.tokens), self.narrow(text.summary)
        if number == 0:
            memory = first = self._write(self.tokens.expand(len(words), -1, -1), words, text.mask)  # Eq. 1
            keys, values, said = memory[:, :0], memory[:, :0], list[Tensor]()
        else:
            memory, first, keys, values, *said = carried
            memory = self._write(memory, words, text.mask)  # Eq. 2
        if self.config.use_recall:
            memory = self._recall(number, memory, keys, values)  # Eqs. 6-8
            key, value = self._entry(first, words, text.mask, summary)  # Eqs. 3-4
            keys, values = torch.cat([keys, key[:, None]], dim=1), torch.cat([values, value[:, None]], dim=1)  # Eq. 5
        refined = memory if seen is None else self.refine(memory, self.project_images(seen))  # Eq. 10
        query = self.project_query(self.pool(refined))
        # With zero_shot_start, that starts at zero, and is added to what the rounds' own embeddings give.
        if self.config.zero_shot_start and self.config.clauses:
            demands = Demands.after(Demands(*said) if said else None, text)
            is_phrase, said = self._phrases(number, demands), list(demands)
            # The loss asks only where the target is. A user also minds seeing what they have just denied.
            denial_weight = 1.0 if self.training else self.config.denial_weight
            is_new = torch.arange(is_phrase.shape[1], 0, -1, device=memory.device) <= text.signs.shape[1]
            stress = denial_weight ** torch.where(is_new, 1.0, _FADED)
            learned = _PACE * query * is_phrase.any(dim=1, keepdim=True)
            query = learned + self.demands(demands, is_phrase, refined, stress)
        elif self.config.zero_shot_start:
            said = [sum(said, torch.sigmoid(self.round_weight(summary).float()) * text.embedding)]
            query = query + F.normalize(said[0], dim=-1)
        return query, (memory, first, keys, values, *said)

    def _phrases(self, number: int, demands: Demands) -> Tensor:
        """(b, n): the clauses that the learned terms act on. A round 0 that denies nothing is the encoder's alone."""
        is_phrase = (demands.standing > 0) & (demands.words <= (self.config.phrase_words or torch.inf))
        return is_phrase & (demands.standing * demands.signs < 0).any(dim=1, keepdim=True) if number == 0 else is_phrase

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
