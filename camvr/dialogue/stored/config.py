"""The settings that such a checkpoint has."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from camvr.dialogue.config import CamvrConfig
from camvr.settings import require_at_least

KEYS = (
    *("use_memory", "use_focus", "memory_slots", "memory_dim", "write", "write_answers", "initial_memory"),
    *("focus_norm", "focus_grid", "history_window", "keep_tokens", "max_image_tokens", "span_tokens", "recall_spans"),
)


@dataclass(kw_only=True)
class StoredConfig(CamvrConfig):
    write: Literal["spans", "addressed", "pooled"] = "addressed"
    memory_slots: int = 256
    memory_dim: int = 384
    span_tokens: int = 32
    recall_spans: int = 6
    recall_tokens: int = 0

    def __new__(cls, **values: Any) -> Self:
        return object.__new__(cls)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(self, recall_spans=1)

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in KEYS}

    @property
    def recalls_words(self) -> bool:
        return self.use_memory and self.write == "spans"
