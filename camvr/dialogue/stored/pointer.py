"""A visual focus that points at one place, or at none (Eqs. 14-15)."""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

POINTER_WIDTH = 64

_WAVES = 6


class Pointer(nn.Module):
    """Works on a `size` by `size` grid (None: the patch grid's own). Only the last step depends on the turn."""

    def __init__(self, *, grid_dim: int, context_dim: int, size: int | None) -> None:
        super().__init__()
        self.size = size
        self.patches = nn.Linear(grid_dim, POINTER_WIDTH)
        self.surroundings = nn.Conv2d(POINTER_WIDTH, POINTER_WIDTH, kernel_size=3, padding=1)
        self.places = nn.Linear(2 * _WAVES, POINTER_WIDTH)
        self.norm = nn.LayerNorm(POINTER_WIDTH)
        self.condition = nn.Linear(context_dim, POINTER_WIDTH)
        self.nowhere = nn.Linear(context_dim, 1)

    def pooled(self, grid: Tensor) -> Tensor:
        """The part with no weights. (H, W, G) -> (G, S, S)"""
        # What all patches share tells no place from another, and would drown what does.
        patches = grid.float() - grid.float().mean(dim=(0, 1))
        patches = rearrange(F.layer_norm(patches, grid.shape[-1:]), "H W G -> G H W")
        return patches if self.size is None else F.adaptive_avg_pool2d(patches, self.size)

    def cells(self, pooled: Tensor) -> Tensor:
        """What is where. (G, S, S) -> (S, S, POINTER_WIDTH)"""
        features = self.patches(pooled.to(self.patches.weight).permute(1, 2, 0) / 4)
        around = self.surroundings(F.gelu(features).permute(2, 0, 1)).permute(1, 2, 0)
        return self.norm(features + around + self.places(_waves(*features.shape[:2]).to(features)))

    def forward(self, cells: Tensor, context: Tensor) -> Tensor:
        """(S, S, c), (b, d) -> logits (b, S * S + 1): one for each cell, and the last for no place at all."""
        logits = self.condition(context) @ cells.flatten(0, 1).T / 2  # Eqs. 14-15
        return torch.cat([logits, self.nowhere(context)], dim=1).float()


def _waves(rows: int, columns: int) -> Tensor:
    """Each cell's place as shares of the sides, in a form that a linear layer can use. (rows, columns, 2 * _WAVES)"""
    centres = torch.meshgrid(*((torch.arange(side) + 0.5) / side for side in (rows, columns)), indexing="ij")
    return 2 * torch.cos(torch.pi * torch.stack(centres, dim=-1)[..., None] * torch.arange(1, _WAVES + 1)).flatten(2)
