"""`tiny:blip`, `tiny:clip` and `tiny:siglip`: the real classes and files, small and random, for trying a launch.

They are made anew in each process, the same every time, and the indexes and checkpoints made with them depend on that.
"""

import string
from functools import cache
from pathlib import Path
from typing import Any

import transformers
from safetensors.torch import save_file
from transformers.convert_slow_tokenizer import bytes_to_unicode
from transformers.models.blip.image_processing_pil_blip import BlipImageProcessorPil
from transformers.models.clip.image_processing_pil_clip import CLIPImageProcessorPil
from transformers.models.siglip.image_processing_pil_siglip import SiglipImageProcessorPil

from camvr.backbones.tiny import random_weights
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import scratch_folder

_TOWER = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
_VISION = {**_TOWER, "image_size": 16, "patch_size": 8}
_SIZE = {"height": 16, "width": 16}
_LETTERS = string.ascii_lowercase + string.digits


def _word_pieces() -> Any:
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens = [*specials, *string.punctuation, *_LETTERS, *(f"##{letter}" for letter in _LETTERS)]
    return transformers.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})


def _text(tokenizer: Any, length: int) -> dict[str, Any]:
    first, *_, last = tokenizer("a")["input_ids"]
    ids = {"bos_token_id": first, "eos_token_id": last, "pad_token_id": tokenizer.pad_token_id}
    return {**_TOWER, **ids, "vocab_size": len(tokenizer), "max_position_embeddings": length}


def _blip() -> tuple[Any, Any, Any]:
    tokenizer = _word_pieces()
    text = {**_text(tokenizer, 512), "sep_token_id": tokenizer.sep_token_id}
    config = transformers.BlipConfig(text_config=text, vision_config=_VISION, image_text_hidden_size=24)
    processor = transformers.BlipProcessor(BlipImageProcessorPil(size=_SIZE), tokenizer)
    return transformers.BlipForImageTextRetrieval, config, processor


def _clip() -> tuple[Any, Any, Any]:
    letters = [*bytes_to_unicode().values()]
    tokens = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer(vocab={token: index for index, token in enumerate(tokens)}, merges=[])
    config = transformers.CLIPConfig(text_config=_text(tokenizer, 77), vision_config=_VISION, projection_dim=24)
    pictures = CLIPImageProcessorPil(size={"shortest_edge": 16}, crop_size=_SIZE)
    return transformers.CLIPModel, config, transformers.CLIPProcessor(pictures, tokenizer)


def _siglip() -> tuple[Any, Any, Any]:
    tokenizer = _word_pieces()  # SigLIP's own needs a trained SentencePiece model
    config = transformers.SiglipConfig(text_config=_text(tokenizer, 64), vision_config=_VISION)
    processor = transformers.SiglipProcessor(SiglipImageProcessorPil(size=_SIZE), tokenizer)
    return transformers.SiglipModel, config, processor


BUILDERS = {"tiny:blip": _blip, "tiny:clip": _clip, "tiny:siglip": _siglip}


@cache
def folder(name: str) -> Path:
    """The model's files, which last as long as this process."""
    if name not in BUILDERS:
        raise InputError(f"There is no encoder {name}. The tiny ones are {', '.join(BUILDERS)}.")
    (kind, config, processor), path = BUILDERS[name](), scratch_folder()
    config.save_pretrained(path)
    processor.save_pretrained(path)
    save_file(random_weights(lambda: kind(config)), path / "model.safetensors", {"format": "pt"})
    return path
