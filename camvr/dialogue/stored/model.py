"""A checkpoint of camvr 0.1.0 as a model."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from camvr.backbones import Prompt
from camvr.dialogue.losses.teacher_forcing import Script
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.stored.records import StoredConfig
from camvr.dialogue.stored.span_adapter import SpanAdapter
from camvr.dialogue.stored.turn import SpanSteps, VectorSteps
from camvr.dialogue.stored.vectors import VectorAdapter
from camvr.dialogue.turn import Steps
from camvr.plumbing.errors import InputError


class StoredModel(CamvrModel):
    config: StoredConfig
    adapter: Any
    needs_words = True

    def _assemble(self, *_: Any) -> Steps:
        config, backbone = self.config, self.backbone
        sizes, plain = {"text_dim": backbone.text_dim, "grid_dim": backbone.grid_dim}, (backbone, config, None, None)
        if config.recalls_words:
            self.adapter = SpanAdapter(config, **sizes)
            return SpanSteps(*plain, self.adapter, self.image_cache)
        if config.use_memory or config.use_focus:
            self.adapter = VectorAdapter(config, **sizes)
            return VectorSteps(*plain, self.adapter)
        return Steps(*plain)

    def _identity(self) -> tuple[object, ...]:
        config = self.config
        sizes = (config.memory_slots, config.span_tokens) if config.recalls_words else ()  # no weight has these
        return (config.write_answers, config.history_window, config.focus_grid, float(config.keep_tokens), *sizes)

    def forward(self, *arguments: Any, **options: Any) -> Any:
        if self.training:
            raise InputError(
                "A checkpoint from camvr 0.1.0 answers as it did, and cannot train. Start from its backbone."
            )
        with torch.no_grad():
            return super().forward(*arguments, **options)

    def _teach(self, script: Script, grids: Sequence[Tensor], *_: Any) -> tuple[list[Prompt], float]:
        asked = [(state, place.question) for state, places in script.states(self.steps, grids) for place in places]
        return [self.steps.read([state], [question], [0])[0].prompt for state, question in asked], 0.0
