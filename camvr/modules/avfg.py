"""Adaptive Visual Focus Guidance (Eqs. 14-15): convolutions over the patch grid, conditioned by what is asked about.

S is the side of the grid that the map is computed on, and w the width in which words meet patches.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

_WIDTH = 128
_CHANNELS = 32
_FIRST_LEANING = (3.0, -1.0, 1.0, 0.0, 0.0)  # for each of a word's `sources`
_FIRST_LEVEL = -2.0  # most of a picture is not what is asked about

SOURCES = len(_FIRST_LEANING)


class Words(NamedTuple):
    """Those of a question, and before them those of the past that it may refer to."""

    embeddings: Tensor  # (t, D)
    sources: Tensor  # (t, SOURCES): is the question's, age, the read's attention, is the assistant's, is of this view


class Focus(NamedTuple):
    logits: Tensor  # (H, W): the map is their sigmoid
    seen: Tensor  # (SEEN,): how sure the peak is, where it lies, and what is there


SEEN = 4 + _WIDTH


class _BatchNorm(nn.BatchNorm2d):
    def forward(self, input: Tensor) -> Tensor:
        assert self.weight is not None and self.bias is not None and self.momentum is not None
        # One image at global size has no batch statistics. The running ones stay float32 under DeepSpeed's bfloat16.
        use_batch = self.training and input[:, 0].numel() > 1
        statistics, affine = (self.running_mean, self.running_var), (self.weight.float(), self.bias.float())
        return F.batch_norm(input.float(), *statistics, *affine, use_batch, self.momentum, self.eps).to(input.dtype)


def convolutions(channels: int, norm: Literal["group", "batch"]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for _ in range(2):
        layers.append(nn.Conv2d(channels, channels, kernel_size=3, padding=1, padding_mode="replicate"))
        layers += [nn.GroupNorm(8, channels) if norm == "group" else _BatchNorm(channels), nn.GELU()]
    return nn.Sequential(*layers)


class AVFG(nn.Module):
    """Computes the map on a `size` by `size` grid (None: the patch grid's own), then resizes it to the patch grid."""

    def __init__(
        self, *, text_dim: int, grid_dim: int, context_dim: int, size: int | None, norm: Literal["group", "batch"]
    ) -> None:
        super().__init__()
        self.size = size
        self.words = nn.Linear(text_dim, _WIDTH, bias=False)
        self.phrases = nn.Conv1d(_WIDTH, _CHANNELS, kernel_size=3, padding=1)
        self.salience = nn.Linear(_CHANNELS, 1, bias=False)
        self.leaning = nn.Linear(SOURCES, 1, bias=False)
        nn.init.zeros_(self.leaning.weight)
        self.context = nn.Linear(context_dim, _WIDTH)
        self.patches = nn.Linear(grid_dim, _WIDTH)
        self.matches = nn.Conv2d(_WIDTH, _CHANNELS, kernel_size=1)
        self.convolutions = convolutions(_CHANNELS, norm)
        self.score = nn.Conv2d(_CHANNELS, 1, kernel_size=1)

    def subject(self, words: Words, context: Tensor) -> Tensor:
        """Eq. 14: what the turn is about, from the words that name it and from C, (t, d). -> (w,)"""
        own = self.words(F.layer_norm(words.embeddings.to(context), words.embeddings.shape[-1:]))
        sources = words.sources.to(own)
        logits = 2 * self.salience(F.gelu(self.phrases(own.T).T)) + 4 * self.leaning(sources)
        shares = (logits[:, 0] + sources @ sources.new_tensor(_FIRST_LEANING)).softmax(dim=0)
        return shares @ own + self.context(context.sum(dim=0) / max(1, len(context)))

    def cells(self, grid: Tensor) -> Tensor:
        """What is where, whatever is asked. (H, W, G) -> (w, S, S)"""
        pooled = rearrange(grid.to(self.patches.weight), "H W G -> 1 G H W")
        pooled = pooled if self.size is None else F.adaptive_avg_pool2d(pooled, self.size)
        normed = F.layer_norm(rearrange(pooled, "1 G H W -> H W G"), grid.shape[-1:])
        return rearrange(self.patches(normed), "H W w -> w H W")

    def forward(self, cells: Tensor, subjects: Tensor) -> Tensor:
        """Eq. 15, before its sigmoid. (b, w, S, S), (b, w) -> (b, S, S)"""
        matches = cells * subjects[..., None, None]
        # The norms make every map equally strong, so the plain match goes round them: an absent thing stays faint.
        plain = matches.sum(dim=1) / _WIDTH**0.5
        return plain + self.score(self.convolutions(self.matches(matches)))[:, 0] + _FIRST_LEVEL

    def over(self, views: Sequence[Sequence[Tensor]], subjects: Sequence[Tensor]) -> list[list[Focus]]:
        """For each turn's subject, its focus on each of its grids, which may differ in shape."""
        cells = {id(grid): grid for grids in views for grid in grids}
        cells = {key: self.cells(grid) for key, grid in cells.items()}
        by_shape = defaultdict(list)
        for row, grids in enumerate(views):
            for index, grid in enumerate(grids):
                by_shape[grid.shape[:2]].append((row, index))
        made: dict[tuple[int, int], Focus] = {}
        for shape, places in by_shape.items():
            stacked = torch.stack([cells[id(views[row][index])] for row, index in places])
            logits = self(stacked, torch.stack([subjects[row] for row, _ in places]))
            resized = F.interpolate(logits[:, None], size=shape, mode="bilinear")[:, 0]
            made.update(zip(places, map(Focus, resized, _seen(stacked, logits)), strict=True))
        return [[made[row, index] for index in range(len(grids))] for row, grids in enumerate(views)]


def _seen(cells: Tensor, logits: Tensor) -> Tensor:
    """(b, w, S, S), (b, S, S) -> (b, SEEN). The few numbers are made as loud as the many."""
    shares, peak = logits.flatten(1).softmax(dim=1).view_as(logits), logits.flatten(1).amax(dim=1)
    rows, columns = ((torch.arange(side).to(logits) + 0.5) / side - 0.5 for side in logits.shape[1:])
    place = [4 * shares.sum(dim=1) @ columns, 4 * shares.sum(dim=2) @ rows]
    signs = torch.stack([torch.tanh(peak / 2), 2 * torch.tanh(peak / 8), *place], dim=1)
    what = F.layer_norm(torch.einsum("bwhv,bhv->bw", cells, shares), cells.shape[1:2])
    return torch.cat([8 * signs, what / 2], dim=1)
