"""What the focus shows the decoder again beside the question. The picture itself stays as it is, and so cached."""

import torch
from torch import Tensor
from torch.nn import functional as F

from camvr.backbones.prompt import Again

_FOUND = 0.5
_CROP_SHARE = 0.5  # of each side


def singles_out(focus: Tensor) -> bool:
    """Or else the thing is absent, or the whole picture is meant. Being shown nothing tells the decoder so."""
    return bool(focus.mean() < _FOUND <= focus.max())


def shown_again(grid: Tensor, focus: Tensor, form: str, tokens: int) -> Again | None:
    if form != "centre" and not singles_out(focus):
        return None
    focus = _centre(focus) if form == "centre" else focus.detach()
    if form == "tokens":
        return Again(grid, focus, tokens)
    peak = divmod(int(focus.argmax()), focus.shape[1])
    rows, columns = (_window(place, side) for place, side in zip(peak, focus.shape, strict=True))
    return Again(_enlarged(grid, rows, columns), _enlarged(focus[..., None], rows, columns)[..., 0], tokens)


def _centre(focus: Tensor) -> Tensor:
    rows, columns = (torch.linspace(-1, 1, side, device=focus.device) for side in focus.shape)
    return -(rows[:, None] ** 2 + columns**2)


def _window(centre: int, side: int) -> slice:
    length = max(1, round(_CROP_SHARE * side))
    start = min(max(0, centre - (length - 1) // 2), side - length)
    return slice(start, start + length)


def _enlarged(grid: Tensor, rows: slice, columns: slice) -> Tensor:
    """The crop is of the patch grid, since encoding pixels again would cost more than the rest of the turn."""
    crop = grid[rows, columns].permute(2, 0, 1)[None]
    return F.interpolate(crop, size=grid.shape[:2], mode="nearest-exact")[0].permute(1, 2, 0)
