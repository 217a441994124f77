"""Chooses an answer's tokens otherwise than by the likeliest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
import transformers
from torch import Tensor

GENERATE_DEFAULTS = {"temperature": 1.0, "top_k": 50, "top_p": 1.0, "min_p": 0.0}  # transformers' own


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """The settings have transformers' meaning, and those that it lacks have OpenAI's. Each default changes nothing."""

    temperature: float | None = None  # None takes the likeliest token, after the penalties
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    logit_bias: Mapping[int, float] = field(default_factory=dict)
    rng: torch.Generator | None = None  # on the CPU; with one of its own, an answer is the same in any batch

    @classmethod
    def of_generate(cls, options: Mapping[str, Any], config: Any) -> "Sampling | None":
        """What `generate` would do with these arguments and this generation config. None unless they only sample."""
        if not options.get("do_sample") or options.keys() - {"do_sample", "repetition_penalty", *GENERATE_DEFAULTS}:
            return None
        own = {key: value for key in GENERATE_DEFAULTS if (value := getattr(config, key, None)) is not None}
        settings: dict[str, Any] = GENERATE_DEFAULTS | own | dict(options)
        given = {key: value for key, value in settings.items() if value is not None and key != "do_sample"}
        return cls(temperature=given.pop("temperature", 1.0), **given)

    @cached_property
    def _steps(self) -> list[Any]:
        steps: list[tuple[Any, float, float]] = [
            (transformers.RepetitionPenaltyLogitsProcessor, float(self.repetition_penalty), 1),
            (transformers.TemperatureLogitsWarper, 1 if self.temperature is None else float(self.temperature), 1),
            (transformers.TopKLogitsWarper, self.top_k, 0),
            (transformers.TopPLogitsWarper, self.top_p, 1),
            (transformers.MinPLogitsWarper, self.min_p, 0),
        ]
        return [kind(value) for kind, value, neutral in steps if value != neutral]

    def choose(self, logits: Tensor, prompt: list[int], answer: list[int]) -> int:
        """From (vocabulary,) logits, after these tokens."""
        if answer and (self.presence_penalty or self.frequency_penalty):
            counts = torch.bincount(torch.tensor(answer), minlength=len(logits)).to(logits)
            logits = logits - self.frequency_penalty * counts - self.presence_penalty * counts.sign()
        if self.logit_bias:
            tokens = torch.tensor(list(self.logit_bias), device=logits.device)
            logits = logits.index_add(0, tokens, logits.new_tensor(list(self.logit_bias.values())))
        before = [token for token in (*prompt, *answer) if token >= 0] if self.repetition_penalty != 1 else []
        ids, scores = torch.tensor([before], dtype=torch.long, device=logits.device), logits[None]
        for step in self._steps:
            scores = step(ids, scores)
        if self.temperature is None:
            return int(scores.argmax())
        shares = scores.softmax(dim=-1)
        return int(torch.multinomial(shares.cpu() if self.rng else shares, 1, generator=self.rng))
