"""A backbone's three parts, which training may unfreeze one by one."""

import hashlib
from collections.abc import Collection, Iterable

from torch import Tensor, nn

from camvr.backbones.base import Backbone
from camvr.backbones.placement import read_weight
from camvr.plumbing.errors import InputError, did_you_mean

PARTS = ("vision", "projector", "decoder")


def part_names(names: str | Collection[str]) -> tuple[str, ...]:
    """The parts that a user named, in their own order: a list, text with commas, or "all"."""
    given = [word for name in ([names] if isinstance(names, str) else names) for word in str(name).split(",")]
    words = [word.strip().lower() for word in given if word.strip().lower() not in ("", "none")]
    for word in words:
        if word not in (*PARTS, "all"):
            raise InputError(f"unfreeze takes {', '.join(PARTS)} or all, not {word!r}.{did_you_mean(word, PARTS)}")
    return tuple(part for part in PARTS if part in words or "all" in words)


def part_of(backbone: Backbone, parameter_name: str) -> str:
    if parameter_name.startswith(tuple(f"{name}." for name in backbone.projector_names)):
        return "projector"
    return "vision" if parameter_name.startswith(f"{backbone.encoder_name}.") else "decoder"


def parameters_of(backbone: Backbone, parts: Collection[str]) -> dict[str, nn.Parameter]:
    tied = backbone.model.all_tied_weights_keys  # offloaded, they would count a second time
    every = backbone.model.named_parameters()
    return {name: weight for name, weight in every if part_of(backbone, name) in parts and name not in tied}


def encoder_trains(backbone: Backbone) -> bool:
    """Whether patch grids change during training. For Qwen2-VL and later, the projector is inside the encoder."""
    return any(weight.requires_grad for weight in backbone.encoder.parameters())


def sample_digest(weights: Iterable[Tensor]) -> str:
    """Tells apart two trainings of billions of weights, from the start of each tensor, at any precision of loading."""
    digest = hashlib.sha256()
    for weight in weights:
        digest.update(weight.detach().flatten()[:1024].bfloat16().float().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


def signs_digest(weights: Iterable[Tensor]) -> str:
    """Tells an encoder from others wherever it is kept. Signs are the same in every precision."""
    digest = hashlib.sha256()
    for weight in weights:
        if weight.ndim > 1 and not weight.is_meta:
            digest.update(weight.detach().flatten()[:4096].signbit().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


def weights_digest(model: nn.Module, names: Iterable[str] | None = None) -> str:
    """Of these parameters, or of all. It is the same wherever they are placed."""
    return sample_digest(read_weight(model, name) for name in names or dict(model.named_parameters()))
