"""The focus's own loss. Boxes teach it, or where there are none, the decoder's attention."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from camvr.backbones import Backbone, Prompt
from camvr.data.formats.dialogues import Box, boxes_of, has_boxes
from camvr.decoding.attention import attention_to_pictures
from camvr.dialogue import lora
from camvr.dialogue.adapter import Guidance
from camvr.dialogue.losses.read import Teaching, spare_prompt
from camvr.dialogue.losses.teacher_forcing import Lesson, prompt_of
from camvr.dialogue.turn import Steps
from camvr.plumbing.tensors import inference

_NEUTRAL = "Look at the picture."
_SHARPNESS = 3.0
_LEVEL_WEIGHT = 4.0


def covered(boxes: Sequence[Box], frame: Box, shape: Sequence[int]) -> Tensor:
    """The share of each cell that each box covers, (boxes, H, W). `frame` is the picture's part of the grid."""
    corners, shares = torch.tensor(boxes, dtype=torch.float32).view(-1, 2, 2), []
    for axis, side in ((1, shape[0]), (0, shape[1])):
        start, end = (side * (frame[axis] + corners[..., axis] * (frame[axis + 2] - frame[axis]))).T[..., None]
        cells = torch.arange(side)
        shares.append((end.minimum(cells + 1) - start.maximum(cells)).clamp(min=0))
    return shares[0][:, :, None] * shares[1][:, None]


def box_loss(logits: Tensor, shares: Tensor) -> Tensor:
    """The map should cover the boxes, peak inside them, and have a high peak only if there are any."""
    logits, shares = logits.flatten(), shares.flatten(1).to(logits)
    if not len(shares):
        return F.softplus(logits.max()) + _LEVEL_WEIGHT * F.softplus(logits).mean()
    inside = shares.amax(dim=0)
    level = F.binary_cross_entropy_with_logits(logits, inside)
    spread = F.kl_div(logits.log_softmax(dim=0), inside / inside.sum(), reduction="sum")
    return spread + _LEVEL_WEIGHT * level + F.softplus(-(logits + (inside / inside.max() + 1e-6).log()).max())


def decoders_maps(backbone: Backbone, prompts: Sequence[Prompt]) -> list[list[Tensor]]:
    """For each prompt's pictures, the frozen decoder's attention from the question, less that from a neutral one."""
    if not prompts:
        return []
    with inference(backbone), lora.disabled(backbone):
        maps = attention_to_pictures(backbone, [*prompts, *(replace(one, question=_NEUTRAL) for one in prompts)])
    return [list(map(torch.sub, own, usual)) for own, usual in zip(maps, maps[len(prompts) :], strict=False)]


def attention_loss(logits: Tensor, attention: Tensor) -> Tensor:
    """KL on the decoder's own grid. It says where, and not whether."""
    standard = (attention - attention.mean()) / (attention.std(correction=0) + 1e-8)
    target = (_SHARPNESS * standard).flatten().softmax(dim=0).to(logits)
    rows, columns = attention.shape
    shares = F.adaptive_avg_pool2d(logits.flatten().softmax(dim=0).view(1, *logits.shape), (rows, columns))
    return F.kl_div((shares / shares.sum() + 1e-9).log().flatten(), target, reduction="sum")


def focus_loss(steps: Steps, lessons: Sequence[Lesson], counted: int, teaching: Teaching) -> Tensor | float:
    """Summed over the first `counted`."""
    losses, taught = list[Tensor](), list[Lesson]()
    share = teaching.share if teaching.focus_share is None else teaching.focus_share
    for lesson in (one for one in lessons[:counted] if one.state.grids):
        logits, place = lesson.guide.logits[0], lesson.place
        if has_boxes(place.turn):
            frame = steps.backbone.picture_frame(lesson.state.sizes[0])
            losses.append(box_loss(logits, covered(boxes_of(place.turn), frame, logits.shape)))
        elif place.question.strip() and teaching.draw(place).random() < share:
            taught.append(lesson)
    prompts = [prompt_of(steps, lesson._replace(guide=Guidance())) for lesson in taught]
    if share and (spare := spare_prompt(steps.backbone, lessons)):
        prompts.append(spare)
    for lesson, maps in zip(taught, decoders_maps(steps.backbone, prompts), strict=False):
        own = lesson.guide.logits  # of the pictures in view, which come last
        losses.append(torch.stack(list(map(attention_loss, own, maps[-len(own) :]))).mean())
    return sum(losses)
