"""What is added to a backbone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from camvr.errors import InputError
from camvr.settings import ModelConfig, coerce_fields, require_at_least

Item = TypeVar("Item")


@dataclass(kw_only=True)
class CamvrConfig(ModelConfig):
    """docs/model.md describes each setting."""

    use_memory: bool = True
    use_focus: bool = True
    memory_slots: int = 256
    memory_dim: int = 384
    write: Literal["spans", "addressed", "pooled"] = "addressed"
    write_answers: bool = True
    initial_memory: Literal["learned", "zeros"] = "learned"
    focus_norm: Literal["group", "batch"] = "group"
    focus_grid: int | Literal["global", "native"] = 14
    history_window: int | None = 0
    keep_tokens: float = 1.0
    max_image_tokens: int | None = None
    span_tokens: int = 32
    recall_spans: int = 6

    def __post_init__(self) -> None:
        coerce_fields(self)
        require_at_least(self, memory_slots=2, memory_dim=8, focus_grid=1, history_window=0, max_image_tokens=4)
        require_at_least(self, span_tokens=1, recall_spans=1)
        if self.memory_dim % 8:
            raise InputError(f"memory_dim must be a multiple of 8, to split among the heads, not {self.memory_dim}.")
        if not 0 < self.keep_tokens <= 1:
            raise InputError(f"keep_tokens must be above 0 and at most 1, not {self.keep_tokens}.")
        if self.keep_tokens < 1 and (not self.use_focus or self.focus_size == 1):
            raise InputError("keep_tokens below 1 ranks tokens by the focus map: it needs use_focus, and not global.")

    @property
    def holds_spans(self) -> bool:
        return self.use_memory and self.write == "spans"

    @property
    def focus_size(self) -> int | None:
        """The side of the focus grid, or None for the patch grid's own."""
        return {"global": 1, "native": None}[self.focus_grid] if isinstance(self.focus_grid, str) else self.focus_grid


def latest(items: Sequence[Item], window: int | None) -> tuple[Item, ...]:
    """The last `window` items; None is all."""
    return tuple(items if window is None else items[max(0, len(items) - window) :])
