"""Writes a SmolVLM as the two GGUF files that llama.cpp serves: the decoder, and the vision encoder with its projector.

python -m eval.benchmarks.engine.convert HuggingFaceTB/SmolVLM-256M-Instruct gguf
"""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gguf
from einops import rearrange
from torch import Tensor
from transformers import AutoModelForImageTextToText, AutoProcessor

DECODER, VISION = "decoder.gguf", "vision.gguf"

_END_OF_TURN = "<end_of_utterance>"
_PLACES = "model.vision_model.embeddings.position_embedding.weight"


def _write(writer: Any, kind: Any, layers: int, weights: Mapping[str, Tensor]) -> None:
    names = gguf.get_tensor_name_map(kind, layers)
    for key, weight in weights.items():
        is_matrix = weight.ndim == 2 and "position" not in key
        writer.add_tensor(
            names.get_name(key, (".weight", ".bias")), (weight.half() if is_matrix else weight.float()).numpy()
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer: Any, processor: Any, size: int) -> None:
    tokenizer = processor.tokenizer
    tokens, special = tokenizer.convert_ids_to_tokens(list(range(size))), tokenizer.get_added_vocab()
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if one in special else gguf.TokenType.NORMAL for one in tokens])
    writer.add_token_merges(list(map(" ".join, merges)))
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(special[_END_OF_TURN])
    writer.add_add_bos_token(False)
    writer.add_chat_template(processor.chat_template)


def _write_decoder(path: Path, model: Any, processor: Any) -> None:
    config, writer = model.config.text_config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    _add_tokenizer(writer, processor, config.vocab_size)
    weights = model.model.text_model.state_dict(prefix="model.") | model.lm_head.state_dict(prefix="lm_head.")
    for key in (key for key in weights if key.endswith(("q_proj.weight", "k_proj.weight"))):
        # llama.cpp rotates neighbouring dimensions of a head, and transformers its two halves.
        weights[key] = rearrange(weights[key], "(h two d) i -> (h d two) i", two=2, d=config.head_dim // 2)
    _write(writer, gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers, weights)


def _write_vision(path: Path, model: Any, processor: Any, shrink: int) -> None:
    config, writer = model.config.vision_config, gguf.GGUFWriter(path, "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type(gguf.VisionProjectorType.IDEFICS3)
    writer.add_vision_projection_dim(model.config.text_config.hidden_size)
    writer.add_vision_projector_scale_factor(model.config.scale_factor)
    writer.add_vision_image_size(config.image_size // shrink)
    writer.add_vision_preproc_image_size(
        config.image_size // shrink
    )  # so that a picture is not cut into a grid of tiles
    writer.add_vision_patch_size(config.patch_size)
    writer.add_vision_embedding_length(config.hidden_size)
    writer.add_vision_feed_forward_length(config.intermediate_size)
    writer.add_vision_block_count(config.num_hidden_layers)
    writer.add_vision_head_count(config.num_attention_heads)
    writer.add_vision_attention_layernorm_eps(config.layer_norm_eps)
    writer.add_vision_use_gelu(True)
    writer.add_vision_image_mean(list(processor.image_processor.image_mean))
    writer.add_vision_image_std(list(processor.image_processor.image_std))
    weights = {
        key: one for key, one in model.state_dict().items() if key.startswith(("model.vision", "model.connector"))
    }
    places = weights[_PLACES].unflatten(0, (config.image_size // config.patch_size, -1))
    weights[_PLACES] = places[::shrink, ::shrink].flatten(0, 1)
    _write(writer, gguf.MODEL_ARCH.MMPROJ, config.num_hidden_layers, weights)


def convert(name: str, folder: Path, *, shrink: int = 1) -> None:
    """`shrink` divides the side at which pictures are seen, which on a CPU saves minutes."""
    model, processor = AutoModelForImageTextToText.from_pretrained(name), AutoProcessor.from_pretrained(name)
    folder.mkdir(parents=True, exist_ok=True)
    _write_decoder(folder / DECODER, model, processor)
    _write_vision(folder / VISION, model, processor, shrink)


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
