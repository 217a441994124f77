"""A focus whose map gates the image, from the mean of the context (Eqs. 14-15)."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from camvr.dialogue.stored.attention import masked_mean
from camvr.modules.avfg import convolutions


class GatingFocus(nn.Module):
    """Computes the map on a `size` by `size` grid (None: the patch grid's own), then resizes it to the patch grid."""

    def __init__(
        self, *, grid_dim: int, context_dim: int, size: int | None, norm: Literal["group", "batch"], channels: int = 64
    ) -> None:
        super().__init__()
        self.size = size
        self.patches = nn.Sequential(nn.LayerNorm(grid_dim), nn.Linear(grid_dim, channels))
        self.condition = nn.Linear(context_dim, 2 * channels)
        self.convolutions = convolutions(channels, norm)
        self.score = nn.Conv2d(channels, 1, kernel_size=1)

    def forward(self, grid: Tensor, context: Tensor, mask: Tensor) -> Tensor:
        """(b, H, W, G), (b, t, d), (b, t) -> (b, H, W), in [0, 1]"""
        scale, shift = self.condition(masked_mean(context, mask))[..., None, None].chunk(2, dim=1)  # Eq. 14
        features = rearrange(self.patches(grid.to(context)), "b H W c -> b c H W")
        if self.size is not None:
            features = F.adaptive_avg_pool2d(features, self.size)
        focus = torch.sigmoid(self.score(self.convolutions(features * (1 + scale) + shift)))  # Eq. 15
        return F.interpolate(focus, size=grid.shape[1:3], mode="bilinear")[:, 0]

    def over(self, views: Sequence[Sequence[Tensor]], context: Tensor, mask: Tensor) -> list[list[Tensor]]:
        """For each of b turns, a map for each of its grids, which may differ in shape."""
        by_shape = defaultdict(list)
        for row, grids in enumerate(views):
            for index, grid in enumerate(grids):
                by_shape[grid.shape].append((row, index))
        maps: dict[tuple[int, int], Tensor] = {}
        for places in by_shape.values():
            rows = [row for row, _ in places]
            stacked = torch.stack([views[row][index] for row, index in places]).to(context.device)
            maps.update(zip(places, self(stacked, context[rows], mask[rows]), strict=True))
        return [[maps[row, index] for index in range(len(grids))] for row, grids in enumerate(views)]
