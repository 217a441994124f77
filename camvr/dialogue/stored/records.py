"""The settings of a checkpoint of camvr 0.1.0, and its memory as a state holds it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import torch
from torch import Tensor

from camvr.dialogue.config import CamvrConfig
from camvr.plumbing.settings import require_at_least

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


@dataclass(frozen=True, eq=False)
class StoredMemory:
    vectors: Tensor  # a row for each slot
    earlier_grids: tuple[Tensor, ...] = ()  # with spans, the pictures that those in view replaced

    def parts(self) -> Iterator[tuple[object, int]]:
        return ((tensor, tensor.nbytes) for tensor in (self.vectors, *self.earlier_grids))

    def to(self, device: torch.device, dtype: torch.dtype, in_view: Sequence[Tensor]) -> "StoredMemory":
        return StoredMemory(self.vectors, tuple(grid.to(device, dtype) for grid in self.earlier_grids))

    def stored(self) -> tuple[dict[str, Tensor], None]:
        return {"memory": self.vectors} | {f"earlier.{n}": grid for n, grid in enumerate(self.earlier_grids)}, None

    @classmethod
    def restored(cls, tensors: dict[str, Tensor]) -> "StoredMemory | None":
        earlier = tuple(tensors[f"earlier.{n}"] for n in range(sum(key.startswith("earlier.") for key in tensors)))
        return cls(tensors["memory"], earlier) if "memory" in tensors else None
