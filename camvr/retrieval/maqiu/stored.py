"""Heads of format 1, whose attention was a class of its own, with its keys and values in one layer."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor

SETTINGS = {"clauses": False, "phrase_words": None, "denial_weight": 1.0}  # which they lack

_RENAMED = {"attention.query.1": "read.query", "attention.out": "read.out", "norm": "write.norm"}
_FUSED = "attention.key_value.1"
_IN_BLOCK = re.compile(r"(head\.(?:attend|refine))\.(.+)\.(weight|bias)")


def from_first_format(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    renamed = {}
    for name, weight in weights.items():
        if not (found := _IN_BLOCK.fullmatch(name)):
            renamed[name] = weight
            continue
        block, layer, kind = found.groups()
        layers = ("read.key", "read.value") if layer == _FUSED else (_RENAMED.get(layer, layer),)
        renamed |= {f"{block}.{own}.{kind}": part for own, part in zip(layers, weight.chunk(len(layers)), strict=False)}
    return renamed


def in_first_format(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The inverse. A state names its model by a digest of the weights in this layout."""
    renamed, layers = {}, {new: old for old, new in _RENAMED.items()}
    for name, weight in weights.items():
        if not (found := _IN_BLOCK.fullmatch(name)):
            renamed[name] = weight
            continue
        block, layer, kind = found.groups()
        if layer == "read.key":
            renamed[f"{block}.{_FUSED}.{kind}"] = torch.cat([weight, weights[f"{block}.read.value.{kind}"]])
        elif layer != "read.value":
            renamed[f"{block}.{layers[layer]}.{kind}"] = weight
    return renamed
