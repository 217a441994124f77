"""Rough bounds on the memory and the disk that training takes, from a model on the meta device."""

import heapq
import itertools
from dataclasses import dataclass
from typing import Any

from torch import nn

from camvr.dialogue.lengths import turn_lengths
from camvr.dialogue.model import CamvrModel
from camvr.training.corpus import Sample
from camvr.training.launch import ZeroPlan
from camvr.training.trainer import answer_lengths

_HEAVIEST_MEASURED = 64
_FOUR_BIT_BYTES = 0.516  # with NF4's doubly quantised scales
_KEPT_FOR_BACKWARD = 1.4  # all that a layer keeps, for each input and output of its linear maps
_LOGIT_COPIES = 4
_CUDA_BYTES = 2 * 2**30  # its context, communication buffers and workspaces
_ZERO_BUFFER_WEIGHTS = 10**9  # DeepSpeed's default for the weights that it keeps gathered or in buckets


@dataclass(frozen=True)
class BatchSize:
    tokens: int  # in the decoder, with padding
    answer_tokens: int
    image_tokens: int  # of the distinct images


def largest_batch(model: CamvrModel, samples: list[Sample], size: int) -> BatchSize:
    """The most that `size` samples could make together. Only those that look heaviest are tokenised."""

    def rough_tokens(sample: Sample) -> tuple[int, int]:
        turns = sample.dialogue.turns
        pictures = max(sum(map(model.backbone.count_image_tokens, turn.images)) for turn in turns)
        texts = [len(sample.dialogue.user_text(index) + turn.target) // 3 for index, turn in enumerate(turns)]
        longest = pictures + (max(texts) if model.config.history_window == 0 else sum(texts))
        longest += min(sum(texts), model.config.recall_tokens) * model.config.use_memory
        return sum(sample.supervised) * longest, longest

    def lengths(sample: Sample) -> list[int]:
        every = turn_lengths(model, sample.dialogue, window=model.config.history_window)
        return [min(length, model.backbone.max_length) for length in itertools.compress(every, sample.supervised)]

    rough = list(map(rough_tokens, samples))
    heavy = heapq.nlargest(_HEAVIEST_MEASURED, range(len(rough)), lambda index: rough[index][0])
    long = heapq.nlargest(_HEAVIEST_MEASURED, range(len(rough)), lambda index: rough[index][1])
    measured = {index: lengths(samples[index]) for index in {*heavy, *long}}
    most_turns = heapq.nlargest(size, (sum(sample.supervised) for sample in samples))
    longest = max(itertools.chain([0], *measured.values()))  # a sample may teach the focus alone
    heaviest = heapq.nlargest(size, measured, lambda index: sum(measured[index]))
    # Every turn is padded to the batch's longest, which with more than one sample may be any of the data's.
    tokens = sum(most_turns) * longest if size > 1 else max(len(own) * max([0, *own]) for own in measured.values())
    images = [path for index in heaviest for path in samples[index].dialogue.image_paths()]
    answers = answer_lengths(model, [samples[index] for index in heaviest])
    return BatchSize(tokens, sum(answers), sum(map(model.backbone.count_image_tokens, images)))


def _layer_bytes(layers: nn.Module, tokens: int, itemsize: int, checkpointing: bool) -> float:
    """What a transformer keeps between its forward and backward passes."""
    stack = max((module for module in layers.modules() if isinstance(module, nn.ModuleList)), key=len)
    maps = [module for name, module in stack[0].named_modules() if type(module) is nn.Linear and "lora_" not in name]
    one = _KEPT_FOR_BACKWARD * sum(linear.in_features + linear.out_features for linear in maps)
    # With checkpointing: each layer's input, and one layer recomputed together with its gradients.
    return tokens * itemsize * (len(stack) * maps[0].in_features + 2 * one if checkpointing else len(stack) * one)


def activation_bytes(model: CamvrModel, batch: BatchSize, itemsize: int, checkpointing: bool) -> float:
    backbone = model.backbone
    total = _layer_bytes(backbone.model.get_submodule(backbone.decoder_name), batch.tokens, itemsize, checkpointing)
    total += _LOGIT_COPIES * 4 * batch.answer_tokens * len(backbone.embedding_table())
    if "vision" in backbone.unfrozen:
        vision: Any = getattr(backbone.model.config, "vision_config", None)
        is_fixed = hasattr(vision, "image_size")
        patches = (vision.image_size // vision.patch_size) ** 2 / backbone.tokens_per_image if is_fixed else 4
        total += _layer_bytes(backbone.encoder, int(patches * batch.image_tokens), itemsize, checkpointing)
    return total


def estimate_bytes(
    model: CamvrModel,
    batch: BatchSize,
    *,
    itemsize: int,
    checkpointing: bool,
    load_in_4bit: bool,
    zero: ZeroPlan | None,
    gpus: int,
) -> dict[str, float]:
    """By use, for AdamW. `itemsize` is that of the precision that the backbone computes in."""
    weights, decoder = 0.0, f"backbone.model.{model.backbone.decoder_name}."
    for name, weight in model.named_parameters():
        is_4bit = load_in_4bit and name.startswith(decoder) and "_proj." in name and not weight.requires_grad
        weights += weight.numel() * (_FOUR_BIT_BYTES if is_4bit else weight.element_size())
    trained = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    overhead: float = _CUDA_BYTES
    if zero is None:
        gradients, optimizer = 4.0 * trained * min(gpus, 2), 8.0 * trained  # DDP keeps a second copy of the gradients
    else:
        weights = 0 if zero.offloads_weights else weights / (gpus if zero.stage == 3 else 1)
        gradients = itemsize * trained / (gpus if zero.stage >= 2 else 1)
        optimizer = 16 * trained / (gpus if zero.stage >= 1 else 1)  # float32 weights, gradients and two moments
        if zero.offloads_optimizer:
            gradients = optimizer = 0
        overhead += itemsize * min(_ZERO_BUFFER_WEIGHTS, sum(weight.numel() for weight in model.parameters()))
    activations = activation_bytes(model, batch, itemsize, checkpointing)
    parts = {"weights": weights, "gradients": gradients, "optimizer": optimizer, "activations": activations}
    return parts | {"overhead": overhead}


def host_bytes(model: CamvrModel, zero: ZeroPlan | None) -> float:
    """What ZeRO keeps in CPU memory, over all the machines."""
    if zero is None:
        return 0
    trained = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
    weights = sum(weight.nbytes for weight in model.parameters())
    return 16 * trained * zero.offloads_optimizer + weights * zero.offloads_weights


def checkpoint_bytes(model: CamvrModel, zero: ZeroPlan | None) -> float:
    """The trained weights and AdamW's two moments. DeepSpeed adds float32 weights and, before stage 3, its own."""
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    copies = 2 if zero and zero.stage < 3 else 1
    return sum(copies * weight.nbytes + (12 if zero else 8) * weight.numel() for weight in trained)
