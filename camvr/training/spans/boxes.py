"""Teaches the focus to point at a turn's `box`, and at nothing on a turn without one."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from camvr import processes
from camvr.data import Dialogue, Turn, load_image
from camvr.dialogue.features import ImageFeatures
from camvr.errors import InputError
from camvr.modules import Pointer

_MOST_PICTURES = 512  # they stay in memory


def has_boxes(dialogue: Dialogue) -> bool:
    boxes = {number: turn.extra["box"] for number, turn in enumerate(dialogue.turns, 1) if turn.extra.get("box")}
    for number, box in boxes.items():
        is_numbers = isinstance(box, list | tuple) and len(box) == 4 and all(type(x) in (int, float) for x in box)
        if not (is_numbers and 0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1):
            raise InputError(
                f"Turn {number} of dialogue '{dialogue.id}': 'box' trains the focus, and must be [x0, y0, x1, y1] as "
                f"shares of the picture, not {box!r}. Mend it, or give the key another name."
            )
    return bool(boxes)


class BoxTeacher:
    """Holds the pooled features of the first pictures of `dialogues`. Turns about other pictures teach nothing."""

    def __init__(self, pointer: Pointer, features: ImageFeatures, dialogues: Sequence[Dialogue]) -> None:
        self.pointer, self.backbone = pointer, features.backbone
        paths = list(dict.fromkeys(path for dialogue in dialogues for path in dialogue.image_paths()))
        self.pictures: dict[Any, tuple[Tensor, torch.Size, tuple[int, int]]] = {}
        for path in tqdm(paths[:_MOST_PICTURES], desc="Encoding images", unit="image", disable=processes.rank() > 0):
            with torch.no_grad():
                grid = features(image := load_image(path))
            self.pictures[path] = pointer.pooled(grid), grid.shape[:2], image.size

    def loss(self, context: Tensor, asked: Sequence[tuple[Turn, Sequence[Any]]]) -> tuple[Tensor, list[bool]]:
        """Summed cross-entropy for turns and their pictures in view, and for each box whether the peak is near it."""
        by_picture = defaultdict(list)
        for row, (_, in_view) in enumerate(asked):
            if len(in_view) == 1 and in_view[0] in self.pictures:
                by_picture[in_view[0]].append(row)
        total, hits = context.new_zeros(()), []
        for path, rows in by_picture.items():
            logits = self.pointer(self.pointer.cells(self.pictures[path][0]), context[rows])
            targets = torch.stack([self._target(path, asked[row][0].extra.get("box")) for row in rows]).to(logits)
            total = total + F.cross_entropy(logits, targets, reduction="sum")
            at_peak = targets.gather(1, logits[:, :-1].argmax(dim=1, keepdim=True))[:, 0]
            hits += (at_peak > 0.1 * targets.amax(dim=1))[targets[:, -1] == 0].tolist()
        return total, hits

    def _target(self, path: Any, box: Sequence[float] | None) -> Tensor:
        """A bump in the middle of the box, or all the weight on the last place."""
        pooled, shape, size = self.pictures[path]
        if not box:
            return F.pad(torch.zeros(pooled[0].numel()), (0, 1), value=1.0)
        target = torch.zeros(shape)
        picture = self.backbone.focus_on_picture(target, size)
        picture.copy_(_bump(box[1], box[3], picture.shape[0])[:, None] * _bump(box[0], box[2], picture.shape[1]))
        cells = F.adaptive_avg_pool2d(target[None], (pooled.shape[1], pooled.shape[2])).flatten()
        return F.pad(cells / cells.sum(), (0, 1))


def _bump(start: float, end: float, cells: int) -> Tensor:
    distances = ((torch.arange(cells) + 0.5) / cells - (start + end) / 2) / ((end - start) / 5)
    return torch.softmax(-distances.square() / 2, dim=0).clamp(min=1e-9)
