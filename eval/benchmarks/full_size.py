"""The published models at their real size and without weights, for `device_map="meta"` or for random ones.

Each config.json is laid out as on the Hub. The tokenizer, and so the special tokens' ids, are the tiny model's.
"""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from camvr.backbones import tiny
from camvr.plumbing.files import StrPath, read_json, write_json

Config = dict[str, Any]

QWEN_TOKENS = ("image_token_id", "video_token_id", "vision_start_token_id", "vision_end_token_id")


def _llava(folder: Path, small: Config, **text: int) -> Config:
    processor = read_json(folder / "processor_config.json")
    processor["image_processor"] |= {"size": {"shortest_edge": 336}, "crop_size": {"height": 336, "width": 336}}
    write_json(folder / "processor_config.json", processor | {"patch_size": 14})
    return {
        "model_type": "llava",
        "image_token_index": small["image_token_index"],
        "projector_hidden_act": "gelu",
        "vision_feature_layer": -2,
        "vision_feature_select_strategy": "default",
        "tie_word_embeddings": False,
        "text_config": {
            "model_type": "llama",
            "max_position_embeddings": 4096,
            "rms_norm_eps": 1e-5,
            "vocab_size": 32064,
            **text,  # Llama's defaults are the 7B model's
        },
        "vision_config": {
            "model_type": "clip_vision_model",
            "hidden_size": 1024,
            "intermediate_size": 4096,
            "num_hidden_layers": 24,
            "num_attention_heads": 16,
            "image_size": 336,
            "patch_size": 14,
        },
    }


def _qwen_vl(folder: Path, small: Config) -> Config:
    visual = {"width": 1664, "heads": 16, "layers": 48, "mlp_ratio": 4.9231, "image_size": 448, "patch_size": 14}
    return small | {
        "vocab_size": 151936,
        "hidden_size": 4096,
        "intermediate_size": 22016,
        "num_hidden_layers": 32,
        "num_attention_heads": 32,
        "visual": small["visual"] | visual | {"output_dim": 4096},
    }


def _qwen2_5_vl(folder: Path, small: Config) -> Config:
    pictures = {"min_pixels": 3136, "max_pixels": 12845056, "patch_size": 14}
    write_json(folder / "preprocessor_config.json", pictures | {"image_processor_type": "Qwen2VLImageProcessor"})
    return {
        "model_type": "qwen2_5_vl",
        **{name: small[name] for name in QWEN_TOKENS},
        "vocab_size": 152064,
        "hidden_size": 3584,
        "intermediate_size": 18944,
        "num_hidden_layers": 28,
        "num_attention_heads": 28,
        "num_key_value_heads": 4,
        "max_position_embeddings": 128000,
        "rms_norm_eps": 1e-6,
        "rope_theta": 1e6,
        "rope_scaling": {"type": "mrope", "mrope_section": [16, 24, 24]},
        "tie_word_embeddings": False,
        "vision_config": {
            "depth": 32,
            "hidden_size": 1280,
            "intermediate_size": 3420,
            "out_hidden_size": 3584,
            "num_heads": 16,
            "patch_size": 14,
            "window_size": 112,
            "fullatt_block_indexes": [7, 15, 23, 31],
            "tokens_per_second": 2,
        },
    }


def _qwen3_vl(folder: Path, small: Config) -> Config:
    pictures: Config = {"size": {"shortest_edge": 65536, "longest_edge": 16777216}, "patch_size": 16}
    pictures |= {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    write_json(folder / "preprocessor_config.json", pictures | {"image_processor_type": "Qwen2VLImageProcessorFast"})
    return {
        "model_type": "qwen3_vl",
        **{name: small[name] for name in QWEN_TOKENS},
        "tie_word_embeddings": False,
        "text_config": {
            "model_type": "qwen3_vl_text",
            "vocab_size": 151936,
            "hidden_size": 4096,
            "intermediate_size": 12288,
            "num_hidden_layers": 36,
            "num_attention_heads": 32,
            "num_key_value_heads": 8,
            "head_dim": 128,
            "max_position_embeddings": 262144,
            "rms_norm_eps": 1e-6,
            "rope_theta": 5000000,
            "rope_scaling": {"rope_type": "default", "mrope_interleaved": True, "mrope_section": [24, 20, 20]},
        },
        "vision_config": {
            "model_type": "qwen3_vl",
            "depth": 27,
            "hidden_size": 1152,
            "intermediate_size": 4304,
            "out_hidden_size": 4096,
            "num_heads": 16,
            "patch_size": 16,
            "num_position_embeddings": 2304,
            "deepstack_visual_indexes": [8, 16, 24],
        },
    }


_VICUNA_13B: Config = {
    "hidden_size": 5120,
    "intermediate_size": 13824,
    "num_hidden_layers": 40,
    "num_attention_heads": 40,
    "num_key_value_heads": 40,
}
MODELS: dict[str, tuple[str, Callable[[Path, Config], Config]]] = {
    "llava-hf/llava-1.5-13b-hf": ("tiny:llava", partial(_llava, **_VICUNA_13B)),
    "llava-hf/llava-1.5-7b-hf": ("tiny:llava", _llava),
    "Qwen/Qwen-VL-Chat": ("tiny:qwen-vl-chat", _qwen_vl),
    "Qwen/Qwen2.5-VL-7B-Instruct": ("tiny:qwen2.5-vl", _qwen2_5_vl),
    "Qwen/Qwen3-VL-8B-Instruct": ("tiny:qwen3-vl", _qwen3_vl),
}


def _without_weights(name: str, folder: StrPath) -> Path:
    shutil.copytree(tiny.folder(name), folder, ignore=shutil.ignore_patterns("*.safetensors"), dirs_exist_ok=True)
    return Path(folder)


def full_size_folder(hub_id: str, folder: StrPath) -> Path:
    name, enlarge = MODELS[hub_id]
    folder = _without_weights(name, folder)
    write_json(folder / "config.json", enlarge(folder, read_json(folder / "config.json")))
    return folder


def shape_folder(name: str, folder: StrPath) -> Path:
    """For a published model's Hub id, or for a tiny model's name."""
    return (_without_weights if name.startswith(tiny.PREFIX) else full_size_folder)(name, folder)
