"""What is added to a backbone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeVar

from camvr.plumbing.errors import InputError
from camvr.plumbing.settings import ModelConfig, coerce_fields, reject_retired, require_at_least

Item = TypeVar("Item")

SHIPPED = "shipped"
AUTO = "auto"


@dataclass(kw_only=True)
class CamvrConfig(ModelConfig):
    """docs/model.md describes each setting."""

    use_memory: bool = True
    use_focus: bool = True
    recall_tokens: int = 512
    recall_pictures: int = 2
    history_window: int | None = 0
    memory_slots: int = 2048
    picture_slots: int = 16
    span_tokens: int = 96
    memory_dim: int = 64
    memory_from: str | None = SHIPPED
    text_encoder: str = AUTO
    picture_encoder: str | None = AUTO
    use_gate: bool = True
    write_answers: bool = True
    initial_memory: Literal["learned", "zeros"] = "learned"
    focus_gate: bool = False
    focus_again: Literal["tokens", "crop", "centre"] | None = None
    again_tokens: int = 16
    focus_norm: Literal["group", "batch"] = "group"
    focus_grid: int | Literal["global", "native"] = 14
    keep_tokens: float = 1.0
    max_image_tokens: int | None = None

    def __new__(cls, **values: Any) -> Self:
        reject_retired(values)
        return super().__new__(cls)

    def __setattr__(self, key: str, value: Any) -> None:
        if key not in self.__dataclass_fields__:
            reject_retired([key])
        elif key in vars(self):  # a change to a finished config is checked as a new one is
            value = getattr(replace(self, **{key: value}), key)
        super().__setattr__(key, value)

    def __post_init__(self) -> None:
        coerce_fields(self)
        for key in ("memory_from", "picture_encoder"):  # as a flag spells it
            if str(getattr(self, key)).lower() in ("none", "null"):
                object.__setattr__(self, key, None)
        require_at_least(self, memory_slots=2, memory_dim=8, focus_grid=1, history_window=0, max_image_tokens=4)
        require_at_least(self, recall_tokens=0, recall_pictures=0, picture_slots=1, span_tokens=1, again_tokens=1)
        if self.memory_dim % 8:
            raise InputError(f"memory_dim must be a multiple of 8, to split among the heads, not {self.memory_dim}.")
        if not 0 < self.keep_tokens <= 1:
            raise InputError(f"keep_tokens must be above 0 and at most 1, not {self.keep_tokens}.")
        for key, is_set in (("keep_tokens below 1", self.keep_tokens < 1), ("focus_again", self.focus_again)):
            if is_set and (not self.use_focus or self.focus_size == 1):
                raise InputError(f"{key} ranks tokens by the focus map: it needs use_focus, and not global.")

    @property
    def recalls_sources(self) -> bool:
        """Or else, as in the paper, the decoder gets only vectors of the past."""
        return self.use_memory and self.recall_tokens > 0

    @property
    def recalls_words(self) -> bool:
        """The same, but also true of a stored checkpoint's spans."""
        return self.recalls_sources

    @property
    def focus_size(self) -> int | None:
        """The side of the focus grid, or None for the patch grid's own."""
        return {"global": 1, "native": None}[self.focus_grid] if isinstance(self.focus_grid, str) else self.focus_grid


def latest(items: Sequence[Item], window: int | None) -> tuple[Item, ...]:
    """The last `window` items; None is all."""
    return tuple(items if window is None else items[max(0, len(items) - window) :])
