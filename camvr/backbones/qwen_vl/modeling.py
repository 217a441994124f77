"""Qwen-VL's architecture: transformers' Qwen2 decoder and CLIP layers, with an own stem and resampler."""

import math
from typing import Any, ClassVar

from einops import rearrange
from torch import Tensor, empty, nn
from torch.nn import functional as F
from transformers import CLIPVisionConfig, Qwen2Config, Qwen2ForCausalLM
from transformers.models.clip.modeling_clip import CLIPEncoder

QUERIES = 256  # also the length of both position tables
_EPS = 1e-6
_RESAMPLER_HEAD_DIM = 128


def native_config(original: dict[str, Any]) -> Qwen2Config:
    """From the published config.json."""
    settings = {
        "vocab_size": original["vocab_size"],
        "hidden_size": original["hidden_size"],
        "intermediate_size": original["intermediate_size"] // 2,  # the original counts both halves of the gated MLP
        "num_hidden_layers": original["num_hidden_layers"],
        "num_attention_heads": original["num_attention_heads"],
        "num_key_value_heads": original["num_attention_heads"],
        "rms_norm_eps": original["layer_norm_epsilon"],
        "rope_parameters": {"rope_type": "default", "rope_theta": float(original["rotary_emb_base"])},
        # Past seq_length, the original rescales its rotary base and its queries, which Qwen2 does not do.
        "max_position_embeddings": original["seq_length"],
        "tie_word_embeddings": False,
        "visual": original["visual"],
        "image_token_id": original["visual"]["image_start_id"] + 2,  # <img>, </img>, <imgpad>
    }
    return Qwen2Config(**settings)


def _resized(table: Tensor, side: int) -> Tensor:
    """A square position table, (QUERIES, c) -> (side * side, c)"""
    square = rearrange(table.float(), "(h w) c -> 1 c h w", h=math.isqrt(QUERIES))
    resized = F.interpolate(square, size=(side, side), mode="bicubic", align_corners=False)
    return rearrange(resized, "1 c h w -> (h w) c").to(table.dtype)


class VisionEncoder(nn.Module):
    def __init__(self, *, width: int, layers: int, heads: int, mlp_width: int, patch_size: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, width, kernel_size=patch_size, stride=patch_size, bias=False)
        self.positions = nn.Parameter(empty(QUERIES, width))
        self.norm = nn.LayerNorm(width, eps=_EPS)
        shape = {"hidden_size": width, "intermediate_size": mlp_width, "num_attention_heads": heads}
        rest = {
            "num_hidden_layers": layers,
            "hidden_act": "gelu",
            "layer_norm_eps": _EPS,
            "attn_implementation": "sdpa",
        }
        config: Any = CLIPVisionConfig.from_dict(shape | rest)
        self.blocks = CLIPEncoder(config)

    def forward(self, pixels: Tensor) -> Tensor:
        """(b, 3, size, size) -> (b, H, W, G)"""
        patches = self.patches(pixels)
        side = patches.shape[-1]
        tokens = self.norm(rearrange(patches, "b G H W -> b (H W) G") + _resized(self.positions, side))
        return self.blocks(tokens).last_hidden_state.unflatten(1, (side, side))


class Resampler(nn.Module):
    """Learned queries attend once over the patches."""

    def __init__(self, *, grid_dim: int, dim: int) -> None:
        super().__init__()
        self.heads = dim // _RESAMPLER_HEAD_DIM
        self.queries = nn.Parameter(empty(QUERIES, dim))
        self.positions = nn.Parameter(empty(QUERIES, dim))
        self.widen = nn.Linear(grid_dim, dim, bias=False)
        self.patch_norm, self.query_norm, self.out_norm = (nn.LayerNorm(dim, eps=_EPS) for _ in range(3))
        self.query, self.key, self.value, self.mix = (nn.Linear(dim, dim) for _ in range(4))
        self.out = nn.Linear(dim, dim, bias=False)

    def forward(self, grid: Tensor, gate: Tensor | None = None) -> Tensor:
        """(b, H, W, G), (b, H, W) -> (b, QUERIES, D)"""
        patches = self.patch_norm(self.widen(grid.flatten(1, 2)))
        if gate is not None:
            patches = patches * gate.flatten(1)[..., None]  # Eq. 16, after the norm that would cancel it
        # Without the copy, this norm's gradients come in another order on each rank, and ZeRO-2 mixes them up.
        query = self.query(self.query_norm(self.queries.clone()) + self.positions).expand(len(grid), -1, -1)
        key = self.key(patches + _resized(self.positions, grid.shape[1]))
        query, key, value = (
            rearrange(vectors, "b t (h c) -> b h t c", h=self.heads) for vectors in (query, key, self.value(patches))
        )
        pooled = rearrange(F.scaled_dot_product_attention(query, key, value), "b h t c -> b t (h c)")
        return self.out(self.out_norm(self.mix(pooled)))


class QwenVLModel(Qwen2ForCausalLM):
    """Its forward is the decoder's alone: the caller puts the image tokens into `inputs_embeds`."""

    _no_split_modules: ClassVar = ["Qwen2DecoderLayer", "VisionEncoder", "Resampler"]  # type: ignore[misc]

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        visual = config.visual
        self.vision = VisionEncoder(
            width=visual["width"],
            layers=visual["layers"],
            heads=visual["heads"],
            mlp_width=int(visual["width"] * visual["mlp_ratio"]),
            patch_size=visual["patch_size"],
        )
        self.resampler = Resampler(grid_dim=visual["width"], dim=visual["output_dim"])
        self.post_init()
