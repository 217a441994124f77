"""Scores a batch of samples, in a way that keeps every process in step."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from camvr.data import Dialogue, Turn
from camvr.dialogue.model import CamvrModel
from camvr.training.augment import crop_images
from camvr.training.samples import Sample

BLANK_IMAGE = Image.new("RGB", (64, 64), "gray")

_FILLER = Sample(Dialogue("filler", [Turn("What is this?", ["Nothing."], [BLANK_IMAGE])]), [True])


class Scores(NamedTuple):
    loss: Tensor  # summed over the supervised tokens
    exact: Tensor  # for each supervised turn, whether greedy decoding would give its very answer


def answer_lengths(model: CamvrModel, samples: Sequence[Sample]) -> list[int]:
    return [len(model.backbone.answer_ids(turn.target)) for sample in samples for turn in sample.supervised_turns()]


def score_batch(
    wrapped: nn.Module, model: CamvrModel, samples: Sequence[Sample], *, detach_every: int | None, crop_seed: str = ""
) -> Scores:
    """`wrapped` is `model` as DDP or DeepSpeed runs it. `samples` may be empty.

    A process that skipped the vision modules would leave the others waiting for it. So a batch that shows the decoder
    no image gets a filler that does, and whose tokens are left out of the loss.
    """
    needs_filler = not any(sample.decodes_an_image() for sample in samples)
    batch = [*samples, _FILLER] if needs_filler else samples
    if needs_filler and model.adapter and model.adapter.avfg:
        model.adapter.avfg.eval()  # keeps it out of BatchNorm's statistics; Trainer sets the mode before each batch
    dialogues = [crop_images(one.dialogue, crop_seed) if one.random_crop else one.dialogue for one in batch]
    output = wrapped(dialogues=dialogues, supervised=[one.supervised for one in batch], detach_every=detach_every)
    lengths = answer_lengths(model, samples)
    logits, labels = output.logits[: sum(lengths)], output.labels[: sum(lengths)]
    is_right = (logits.argmax(dim=-1) == labels).cpu()
    exact = torch.tensor([bool(answer.all()) for answer in is_right.split(lengths)])
    return Scores(F.cross_entropy(logits, labels, reduction="sum"), exact)
