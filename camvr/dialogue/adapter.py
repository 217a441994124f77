"""The modules that camvr adds to a backbone, and their ways into it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from camvr.dialogue.config import CamvrConfig
from camvr.dialogue.encoders import Encoders
from camvr.modules import AVFG, VCMU

_VOLUME = 0.25  # of C beside a word's embedding, so that the learning rate that suits the modules suits it too


class Guidance(NamedTuple):
    """What the modules give the decoder for one turn."""

    added: Tensor | None = None  # (t, D), to the question's tokens
    maps: Sequence[Tensor] = ()  # (H, W) for each picture in view
    gates: Sequence[Tensor] = ()  # likewise; empty unless the focus gates


class Adapter(nn.Module):
    """Every weight here is new. The backbone is passed in, not held, so that the two are saved apart."""

    def __init__(self, config: CamvrConfig, encoders: Encoders | None, *, text_dim: int, grid_dim: int) -> None:
        super().__init__()
        dim = config.memory_dim
        self.vcmu: VCMU | None = None
        self.avfg: AVFG | None = None
        self.inward = nn.Linear(text_dim, dim, bias=False)
        self.outward = nn.Linear(dim, text_dim, bias=False)  # Proj_C
        nn.init.zeros_(self.outward.weight)  # so the model starts as its backbone, as with LoRA
        if encoders:
            self.vcmu = VCMU(
                text_dim=encoders.text_dim,
                picture_dim=encoders.picture_dim,
                dim=dim,
                initial_slots=1 if config.recalls_sources else config.memory_slots,
                learned_initial=config.initial_memory == "learned",
            )
        if config.use_focus:
            self.avfg = AVFG(grid_dim=grid_dim, context_dim=dim, size=config.focus_size, norm=config.focus_norm)
            self.glimpse = nn.Linear(grid_dim, dim, bias=False)
        self.gate_strength = nn.Parameter(torch.zeros(1)) if config.use_focus and config.focus_gate else None

    def forward(self, embeddings: Tensor, run: Callable[[Tensor], Tensor]) -> Tensor:
        """Calls `run`, which does all of a training batch, so that ZeRO-3 gathers these weights once for it."""
        # An empty sum, but it gives every weight a gradient, in one order on every process, whatever the batch uses.
        anchor = sum(weight.flatten()[:0].sum() for weight in self.parameters())
        embeddings = embeddings + anchor
        with torch.autocast(embeddings.device.type, enabled=False):  # as in chat
            return run(embeddings) + embeddings[:0].sum()

    def words(self, embeddings: Tensor) -> Tensor:
        """A question's tokens in the memory's width. (t, D) -> (t, d)"""
        return self.inward(F.layer_norm(embeddings.to(self.inward.weight), embeddings.shape[-1:]))

    def focus(self, views: Sequence[Sequence[Tensor]], contexts: Sequence[Tensor]) -> list[list[Tensor]]:
        """Eqs. 14-15: for each turn's context (t, d), a map (H, W) over each picture in view; none with focus off."""
        if self.avfg is None:
            return [[] for _ in views]
        pooled = torch.stack([context.sum(dim=0, keepdim=True) / max(1, len(context)) for context in contexts])
        return self.avfg.over(views, pooled, pooled.new_ones(pooled.shape[:2]).bool())

    def guidance(
        self, embeddings: Tensor, context: Tensor, grids: Sequence[Tensor], maps: Sequence[Tensor]
    ) -> Guidance:
        """C, and what the maps pick out of the pictures, as an addition to the question's `embeddings` (Eq. 19)."""
        for grid, focus in zip(grids, maps, strict=False):
            patches = F.layer_norm(grid.to(context), grid.shape[-1:]).flatten(0, 1)
            context = context + self.glimpse(focus.flatten() @ patches / (focus.sum() + 1e-3)) / len(maps)
        size = embeddings.detach().to(context).square().mean(dim=1, keepdim=True).sqrt()
        strength = self.gate_strength
        gates = [] if strength is None else [1 - strength.tanh() * (1 - focus) for focus in maps]  # Eq. 16
        return Guidance(_VOLUME * size * self.outward(context), maps, gates)
