"""The head that turns a dialogue's rounds into a query."""

from dataclasses import dataclass
from typing import Literal

from camvr.plumbing.errors import InputError
from camvr.plumbing.settings import ModelConfig, coerce_fields, require_at_least

HEADS = 4
# A trained head can be run with other values of these, since no weight depends on them.
SWITCHES = (
    *("use_recall", "recall_count", "recall_from", "recall_rule"),
    *("use_visual_history", "visual_history", "denial_weight"),
)


@dataclass(kw_only=True)
class MaqiuConfig(ModelConfig):
    """See docs/search-training.md. The defaults are the paper's, but for `zero_shot_start` and `clauses`."""

    fusion: Literal["memory", "mean", "signed", "sim_agg", "iws", "icf"] = "memory"
    zero_shot_start: bool = True
    clauses: bool = True
    phrase_words: int | None = None
    denial_weight: float = 1.0
    memory_tokens: int = 36
    memory_dim: int | None = None
    write: Literal["attention", "gated"] = "attention"
    dropout: float = 0.2
    use_recall: bool = True
    recall_count: int = 2
    recall_from: int = 3
    recall_rule: Literal["least_similar", "all"] = "least_similar"
    recall_key: Literal["memory", "summary"] = "memory"  # Eq. 4's vector, or the encoder's pooled one
    recall_value: Literal["summary", "memory"] = "summary"
    recall_caption: bool = False  # whether round 0 can be recalled too, as in the authors' code
    use_visual_history: bool = True
    visual_history: int = 100

    def __post_init__(self) -> None:
        coerce_fields(self)
        require_at_least(self, memory_tokens=1, memory_dim=HEADS, recall_count=1, recall_from=1, visual_history=1)
        require_at_least(self, phrase_words=1, denial_weight=0)
        if self.memory_dim and self.memory_dim % HEADS:
            raise InputError(f"memory_dim must be a multiple of {HEADS}, one part a head, not {self.memory_dim}.")
        if not 0 <= self.dropout < 1:
            raise InputError(f"dropout must be at least 0 and below 1, not {self.dropout}.")

    @property
    def history_size(self) -> int:
        """How many of a round's results the next round sees."""
        return self.visual_history if self.use_visual_history and self.fusion == "memory" else 0
