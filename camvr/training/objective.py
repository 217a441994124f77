"""Scores a batch of samples, in a way that keeps every process in step."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn

from camvr import processes
from camvr.data import Dialogue, Turn
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.teacher import Teaching
from camvr.training.augment import crop_images
from camvr.training.samples import Sample

BLANK_IMAGE = Image.new("RGB", (64, 64), "gray")

_FILLER = Sample(Dialogue("filler", [Turn("What is this?", ["Nothing."], [BLANK_IMAGE])]), [True])


class Scores(NamedTuple):
    loss: Tensor  # summed over the supervised tokens
    exact: Tensor  # for each supervised turn, whether greedy decoding would give its very answer


def answer_lengths(model: CamvrModel, samples: Sequence[Sample], answer_loss: bool = True) -> list[int]:
    """The items of each supervised turn: its tokens, or without `answer_loss`, itself if it has `depends_on`."""
    turns = [turn for sample in samples for turn in sample.supervised_turns()]
    if not answer_loss:
        return [1 for turn in turns if turn.depends_on]
    return [len(model.backbone.answer_ids(turn.target)) for turn in turns]


def _is_focus_alone(model: CamvrModel, samples: Sequence[Sample]) -> bool:
    """Then the decoder has nothing to do, and no weight of it would miss a step of the optimizer."""
    teaches = model.training and model.config.use_focus and any(sample.focus_turns() for sample in samples)
    return teaches and not any(weight.requires_grad for weight in model.backbone.parameters())


def score_batch(
    wrapped: nn.Module,
    model: CamvrModel,
    samples: Sequence[Sample],
    *,
    detach_every: int | None,
    teaching: Teaching = Teaching(),  # noqa: B008  (a tuple)
    answer_loss: bool = True,
) -> Scores:
    """`wrapped` is `model` as DDP or DeepSpeed runs it. `samples` may be empty. Crops take `teaching`'s seed.

    A process that skipped the vision modules would leave the others waiting for it. So a batch that shows the decoder
    no image gets a filler that does, and whose tokens are left out of the loss.
    """
    is_idle = not any(sample.decodes_an_image() if answer_loss else any(sample.supervised) for sample in samples)
    needs_filler = is_idle and not (processes.count() == 1 and _is_focus_alone(model, samples))
    batch = [*samples, _FILLER] if needs_filler else samples
    if needs_filler and model.adapter and model.adapter.avfg:
        model.adapter.avfg.eval()  # keeps it out of BatchNorm's statistics; Trainer sets the mode before each batch
    output = wrapped(
        dialogues=[crop_images(one.dialogue, teaching.seed) if one.random_crop else one.dialogue for one in batch],
        supervised=[one.supervised for one in batch],
        num_items_in_batch=1,
        detach_every=detach_every,
        teaching=teaching,
        fillers=int(needs_filler),
        answer_loss=answer_loss,
    )
    is_right = (output.logits.argmax(dim=-1) == output.labels).cpu()
    lengths = answer_lengths(model, samples, answer_loss)
    return Scores(output.loss, torch.tensor([bool(answer.all()) for answer in is_right.split(lengths)]))
