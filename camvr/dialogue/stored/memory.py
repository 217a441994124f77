"""Their memory, as a state holds it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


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
