"""Qwen-VL's published tensors to the port's parameters, and back. Most results are views, so no copy is stored."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from einops import rearrange
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from camvr.plumbing.errors import InputError, first_line
from camvr.plumbing.files import read_json
from camvr.plumbing.hub import Source

_VISUAL = "transformer.visual."
_TRANSPOSED = _VISUAL + "proj"  # the original multiplies by it from the right
_INTERLEAVED = ".attn.in_proj."  # the ViT keeps q, k and v side by side within each head; the others are in thirds

# A name that ends in a dot stands for a weight and a bias. "q|k|v" is one tensor that becomes three.
_ONCE = {
    "lm_head.weight": "lm_head.weight",
    "transformer.wte.weight": "model.embed_tokens.weight",
    "transformer.ln_f.weight": "model.norm.weight",
    _VISUAL + "conv1.weight": "vision.patches.weight",
    _VISUAL + "positional_embedding": "vision.positions",
    _VISUAL + "ln_pre.": "vision.norm.",
    _VISUAL + "attn_pool.query": "resampler.queries",
    _VISUAL + "attn_pool.pos_embed": "resampler.positions",
    _VISUAL + "attn_pool.kv_proj.weight": "resampler.widen.weight",
    _VISUAL + "attn_pool.ln_kv.": "resampler.patch_norm.",
    _VISUAL + "attn_pool.ln_q.": "resampler.query_norm.",
    _VISUAL + "attn_pool.attn.in_proj_weight": "resampler.query.weight|resampler.key.weight|resampler.value.weight",
    _VISUAL + "attn_pool.attn.in_proj_bias": "resampler.query.bias|resampler.key.bias|resampler.value.bias",
    _VISUAL + "attn_pool.attn.out_proj.": "resampler.mix.",
    _VISUAL + "ln_post.": "resampler.out_norm.",
    _TRANSPOSED: "resampler.out.weight",
}
_TEXT_LAYER = {
    "ln_1.weight": "input_layernorm.weight",
    "ln_2.weight": "post_attention_layernorm.weight",
    "attn.c_attn.": "self_attn.q_proj.|self_attn.k_proj.|self_attn.v_proj.",
    "attn.c_proj.weight": "self_attn.o_proj.weight",
    "mlp.w1.weight": "mlp.up_proj.weight",
    "mlp.w2.weight": "mlp.gate_proj.weight",
    "mlp.c_proj.weight": "mlp.down_proj.weight",
}
_VISION_LAYER = {
    "ln_1.": "layer_norm1.",
    "ln_2.": "layer_norm2.",
    "attn.in_proj.": "self_attn.q_proj.|self_attn.k_proj.|self_attn.v_proj.",
    "attn.out_proj.": "self_attn.out_proj.",
    "mlp.c_fc.": "mlp.fc1.",
    "mlp.c_proj.": "mlp.fc2.",
}


def name_map(config: Mapping[str, Any]) -> dict[str, list[str]]:
    """Each published name, and the parameters that it fills."""
    groups = [("", "", _ONCE)]
    groups += [(f"transformer.h.{n}.", f"model.layers.{n}.", _TEXT_LAYER) for n in range(config["num_hidden_layers"])]
    groups += [
        (f"{_VISUAL}transformer.resblocks.{n}.", f"vision.blocks.layers.{n}.", _VISION_LAYER)
        for n in range(config["visual"]["layers"])
    ]
    return {
        old_prefix + old + end: [new_prefix + name + end for name in new.split("|")]
        for old_prefix, new_prefix, names in groups
        for old, new in names.items()
        for end in (("weight", "bias") if old.endswith(".") else ("",))
    }


def _heads(name: str, config: Mapping[str, Any]) -> int:
    return config["visual"]["heads"] if _INTERLEAVED in name else 1


def to_native(published: Mapping[str, Tensor], config: Mapping[str, Any]) -> dict[str, Tensor]:
    native: dict[str, Tensor] = {}
    for name, targets in name_map(config).items():
        tensor = published[name].T.contiguous() if name == _TRANSPOSED else published[name]
        parts = rearrange(tensor, "(h n c) ... -> n (h c) ...", h=_heads(name, config), n=len(targets))
        native.update(zip(targets, parts, strict=True))
    return native


def to_published(native: Mapping[str, Tensor], config: Mapping[str, Any]) -> dict[str, Tensor]:
    published = {}
    for name, targets in name_map(config).items():
        parts = [native[target].cpu() for target in targets]
        if len(parts) > 1:
            parts = [rearrange(parts, "n (h c) ... -> (h n c) ...", h=_heads(name, config))]
        published[name] = parts[0].T.contiguous() if name == _TRANSPOSED else parts[0]
    return published


def _weight_files(source: Source) -> list[Path]:
    for name in ("model.safetensors", "pytorch_model.bin"):
        if index := source.find(f"{name}.index.json"):
            return [source.require(shard) for shard in sorted(set(read_json(index)["weight_map"].values()))]
        if single := source.find(name):
            return [single]
    raise InputError(f"{source.name}: has neither model.safetensors nor pytorch_model.bin, whole or in shards.")


def read_published(source: Source) -> dict[str, Tensor]:
    """Mapped from disk, not read: the processes of one machine share the pages."""
    tensors: dict[str, Tensor] = {}
    for path in _weight_files(source):
        try:
            is_pickle = path.suffix == ".bin"
            tensors |= torch.load(path, "cpu", weights_only=True, mmap=True) if is_pickle else load_file(path)
        except (OSError, RuntimeError, SafetensorError, pickle.UnpicklingError) as error:
            raise InputError(f"{path}: cannot be read ({first_line(error)}). Fetch it again.") from error
    expected = name_map(source.config).keys()
    for fault, names in {"unknown": tensors.keys() - expected, "missing": expected - tensors.keys()}.items():
        if names:
            raise InputError(
                f"{source.name}: {len(names)} weights are {fault}, such as {min(names)}. "
                "Use the whole, unquantised Qwen-VL or Qwen-VL-Chat."
            )
    return tensors
