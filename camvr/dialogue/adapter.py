"""The modules that camvr adds to a backbone, and their ways into it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from camvr.dialogue.config import CamvrConfig
from camvr.dialogue.memory.encoders import Encoders
from camvr.modules import AVFG, VCMU
from camvr.modules.avfg import SEEN, Focus

_VOLUME = 0.25  # of C beside a word's embedding, so that the learning rate that suits the modules suits it too


class Guidance(NamedTuple):
    """What the modules give the decoder for one turn."""

    added: Tensor | None = None  # (t, D), to the question's tokens
    logits: Sequence[Tensor] = ()  # (H, W) for each picture in view
    gates: Sequence[Tensor] = ()  # likewise; empty unless the focus gates

    @property
    def maps(self) -> list[Tensor]:
        return list(map(torch.sigmoid, self.logits))  # Eq. 15


def new_vcmu(config: CamvrConfig, encoders: Encoders) -> VCMU:
    """Without sources, every slot is offered the same vector, so slots that start at zero stay equal."""
    return VCMU(
        text_dim=encoders.text_dim,
        picture_dim=encoders.picture_dim,
        dim=config.memory_dim,
        initial_slots=1 if config.recalls_sources else config.memory_slots,
        learned_initial=config.initial_memory == "learned",
    )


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
            self.vcmu = new_vcmu(config, encoders)
        self.gates = config.focus_gate
        if config.use_focus:
            widths = {"text_dim": text_dim, "grid_dim": grid_dim, "context_dim": dim}
            self.avfg = AVFG(**widths, size=config.focus_size, norm=config.focus_norm)
            self.glimpse = nn.Linear(SEEN, dim, bias=False)
            self.gate_strength = nn.Parameter(torch.zeros(1))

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

    def guidance(self, embeddings: Tensor, context: Tensor, focuses: Sequence[Focus]) -> Guidance:
        """C, and what the focus finds in the pictures, as an addition to the question's `embeddings` (Eq. 19)."""
        for focus in focuses:
            context = context + self.glimpse(focus.seen) / len(focuses)
        size = embeddings.detach().to(context).square().mean(dim=1, keepdim=True).sqrt()
        guide = Guidance(_VOLUME * size * self.outward(context), [focus.logits for focus in focuses])
        gates = [1 - self.gate_strength.tanh() * (1 - focus) for focus in guide.maps if self.gates]  # Eq. 16
        return guide._replace(gates=gates)
