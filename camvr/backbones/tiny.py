"""`tiny:llava` and its like: each family's real classes and files, small and random, for trying a launch.

They are made anew in each process, the same every time, and the checkpoints trained on them depend on that.
"""

import base64
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors.torch import save_file
from tokenizers import normalizers
from torch import Tensor, nn
from transformers.convert_slow_tokenizer import bytes_to_unicode
from transformers.models.blip.image_processing_pil_blip import BlipImageProcessorPil
from transformers.models.clip.image_processing_pil_clip import CLIPImageProcessorPil
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import Qwen2VLImageProcessorPil

from camvr.backbones.qwen_vl.modeling import QwenVLModel, native_config
from camvr.backbones.qwen_vl.tokenizer import ADDED_TOKENS, VOCABULARY_FILE
from camvr.backbones.qwen_vl.weights import to_published
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import scratch_folder, write_json, write_text

PREFIX = "tiny:"

_ENGLISH = (
    "a an and are artificial assistant between chat circle color curious detailed gives helpful intelligence is my of "
    "object polite questions red shape square the to user what"
)
_WORDS = _ENGLISH.split() + [first + vowel + last for first in "bdfgkm" for vowel in "aeiou" for last in "lnt"]
_TEXT = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "max_position_embeddings": 2048}
_QWEN_SPECIALS = ["endoftext", "im_start", "im_end", "vision_start", "vision_end", "image_pad", "video_pad"]
_CHATML = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{% for part in turn.content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}<|im_end|>\n{% endfor %}{{ '<|im_start|>assistant\n' if add_generation_prompt }}"
)
_LLAVA_TEMPLATE = (
    "{% for turn in messages %}{{ turn.role.upper() ~ ': ' if turn.role != 'system' }}{% for part in turn.content %}"
    "{{ part.text ~ ' ' if part.type == 'text' else '<image>\n' }}"
    "{% endfor %}{% endfor %}{{ 'ASSISTANT:' if add_generation_prompt }}"
)


def _merges(space: str) -> list[tuple[str, str]]:
    """Each word grows letter by letter from the space before it."""
    return sorted({(space + word[:index], word[index]) for word in _WORDS for index in range(len(word))})


def _vocabulary(base: list[str], space: str) -> dict[str, Any]:
    tokens = base + ["".join(pair) for pair in _merges(space)]
    return {"vocab": {token: index for index, token in enumerate(tokens)}, "merges": _merges(space)}


def random_weights(build: Callable[[], nn.Module]) -> dict[str, Tensor]:
    """Large enough that a mistake of position or order shows in the logits, and with no help from torch's seed."""
    with torch.device("meta"):
        shapes = {name: weight.shape for name, weight in build().named_parameters()}
    weights = {}
    for name, shape in shapes.items():
        noise = torch.from_numpy(np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)).float()
        is_norm = len(shape) == 1 and name.endswith("weight")
        weights[name] = is_norm + noise * (0.1 if len(shape) == 1 else 1.5 / shape[1:].numel() ** 0.5)
    return weights


def _save(folder: Path, config: Any, unspoken: Sequence[int] = ()) -> None:
    """`unspoken` tokens are made unlikely, since an answer of special tokens is empty."""
    config.save_pretrained(folder)
    kind: Any = transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING[type(config)]
    weights = random_weights(lambda: kind(config))
    head = "lm_head.weight" if "lm_head.weight" in weights else "model.language_model.embed_tokens.weight"
    weights[head][list(unspoken)] *= 0.25
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def _llama_tokenizer() -> Any:
    base = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", *map(chr, range(33, 127))]
    tokenizer = transformers.LlamaTokenizer(**_vocabulary(base, "▁"))
    tokenizer.add_special_tokens({"pad_token": "<pad>", "extra_special_tokens": ["<image>"]})
    return tokenizer


def _instructblip(folder: Path) -> None:
    tokenizer, pictures = _llama_tokenizer(), BlipImageProcessorPil(size={"height": 16, "width": 16})
    transformers.InstructBlipProcessor(pictures, tokenizer, _llama_tokenizer(), 4).save_pretrained(folder)
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    words = {"vocab_size": len(tokenizer), "num_attention_heads": 2}
    config = transformers.InstructBlipConfig(
        vision_config={**small, "image_size": 16, "patch_size": 8},
        qformer_config={**small, **words, "encoder_hidden_size": 16, "max_position_embeddings": 2048},
        text_config={"model_type": "llama", **words, **_TEXT},
        num_query_tokens=4,
        image_token_index=tokenizer.get_vocab()["<image>"],
    )
    config.save_pretrained(folder)
    weights = random_weights(lambda: transformers.InstructBlipForConditionalGeneration(config))
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def _sentences(folder: Path) -> None:
    letters = [*map(chr, range(33, 127))]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters), *_WORDS]
    vocabulary = {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    small: Any = _TEXT | {"num_attention_heads": 2, "max_position_embeddings": 128}
    (config := transformers.BertConfig(vocab_size=len(vocabulary), **small)).save_pretrained(folder)
    save_file(random_weights(lambda: transformers.BertModel(config)), folder / "model.safetensors", {"format": "pt"})
    write_json(folder / "1_Pooling" / "config.json", {"pooling_mode_mean_tokens": True})


def _llava(folder: Path) -> None:
    tokenizer = _llama_tokenizer()
    tokenizer.add_bos_token = True
    pictures = CLIPImageProcessorPil(size={"shortest_edge": 48}, crop_size={"height": 48, "width": 48})
    options: Any = {"num_additional_image_tokens": 1, "chat_template": _LLAVA_TEMPLATE}
    transformers.LlavaProcessor(pictures, tokenizer, 8, "default", **options).save_pretrained(folder)
    # The published file marks spaces in a normaliser, which also puts one before every piece of a text.
    published = tokenizer.backend_tokenizer
    published.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    published.pre_tokenizer = None
    published.save(str(folder / "tokenizer.json"))
    vision = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 3, "image_size": 48, "patch_size": 8}
    config = transformers.LlavaConfig(
        vision_config={"model_type": "clip_vision_model", "num_attention_heads": 2, **vision},
        text_config={"model_type": "llama", "vocab_size": len(tokenizer), "num_attention_heads": 2, **_TEXT},
        image_token_index=tokenizer.get_vocab()["<image>"],
    )
    _save(folder, config)


def _qwen2_or_later(model_type: str, vision: Mapping[str, Any], folder: Path) -> None:
    specials = [f"<|{name}|>" for name in _QWEN_SPECIALS]
    tokenizer = transformers.Qwen2Tokenizer(**_vocabulary([*bytes_to_unicode().values()], "Ġ"))
    tokenizer.add_special_tokens({"extra_special_tokens": specials})
    tokenizer.chat_template = _CHATML
    tokenizer.save_pretrained(folder)
    area = {"shortest_edge": 30 * 8**2, "longest_edge": 48 * 8**2}
    Qwen2VLImageProcessorPil(size=area, patch_size=4).save_pretrained(folder)
    text_end, turn_start, turn_end, *ids = (tokenizer.get_vocab()[token] for token in specials)
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 6, 6]}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 32, "rope_parameters": rope}
    ends = {"bos_token_id": text_end, "eos_token_id": turn_end}
    config = transformers.AutoConfig.for_model(
        model_type,
        text_config={"vocab_size": len(tokenizer), **_TEXT, **heads, **ends},
        vision_config={"depth": 2, "num_heads": 2, "patch_size": 4, **vision},
        tie_word_embeddings=model_type == "qwen2_5_vl",  # as the smaller published models have it
        **dict(
            zip(["vision_start_token_id", "vision_end_token_id", "image_token_id", "video_token_id"], ids, strict=True)
        ),
    )
    _save(folder, config, [text_end, turn_start, turn_end, *ids])


def _qwen_vl(chat_format: str, folder: Path) -> None:
    tokens = [bytes([byte]) for byte in range(256)] + ["".join(pair).encode() for pair in _merges(" ")]
    lines = (f"{base64.b64encode(token).decode()} {rank}\n" for rank, token in enumerate(tokens))
    write_text(folder / VOCABULARY_FILE, "".join(lines))
    visual = {"width": 16, "heads": 2, "layers": 2, "mlp_ratio": 2, "image_size": 48, "patch_size": 8}
    config = {
        "model_type": "qwen",
        "vocab_size": len(tokens) + len(ADDED_TOKENS),
        "hidden_size": 128,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "layer_norm_epsilon": 1e-6,
        "rotary_emb_base": 10000,
        "seq_length": 2048,
        "visual": {"output_dim": 128, "image_start_id": len(tokens) + ADDED_TOKENS.index("<img>"), **visual},
    }
    write_json(folder / "config.json", config)
    write_json(folder / "generation_config.json", {"chat_format": chat_format})
    weights = random_weights(lambda: QwenVLModel(native_config(config)))
    weights["model.embed_tokens.weight"] *= 8  # or 256 image tokens drown the text, and answers repeat one word
    weights["lm_head.weight"][len(tokens) :] *= 0.25  # a quarter of the vocabulary is special
    save_file(to_published(weights, config), folder / "model.safetensors", {"format": "pt"})


_LATER_VISION = {"hidden_size": 16, "intermediate_size": 32, "out_hidden_size": 64}
BUILDERS: dict[str, Callable[[Path], None]] = {
    "tiny:llava": _llava,
    "tiny:qwen-vl": partial(_qwen_vl, "raw"),
    "tiny:qwen-vl-chat": partial(_qwen_vl, "chatml"),
    "tiny:qwen2-vl": partial(_qwen2_or_later, "qwen2_vl", {"embed_dim": 16, "hidden_size": 64, "mlp_ratio": 2}),
    "tiny:qwen2.5-vl": partial(
        _qwen2_or_later, "qwen2_5_vl", {"window_size": 16, "fullatt_block_indexes": [1], **_LATER_VISION}
    ),
    "tiny:qwen3-vl": partial(
        _qwen2_or_later,
        "qwen3_vl",
        {"num_position_embeddings": 16, "deepstack_visual_indexes": [0, 1], **_LATER_VISION},
    ),
}
_BASELINES = {"tiny:instructblip": _instructblip, "tiny:sentences": _sentences}  # no backbones


@cache
def folder(name: str) -> Path:
    """The model's files, which last as long as this process."""
    builders = BUILDERS | _BASELINES
    if name not in builders:
        raise InputError(f"There is no backbone {name}. The tiny ones are {', '.join(builders)}.")
    builders[name](path := scratch_folder())
    return path
