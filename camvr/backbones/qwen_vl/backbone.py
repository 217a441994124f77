"""Qwen-VL as a camvr backbone. LoRA and unfrozen weights have the port's names, and an export the published ones."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from huggingface_hub import save_torch_state_dict
from PIL import Image
from torch import Tensor
from transformers.models.clip.image_processing_pil_clip import CLIPImageProcessorPil

from camvr.backbones.base import Backbone, stack_for
from camvr.backbones.prompt import Message
from camvr.backbones.qwen_vl.modeling import QUERIES, QwenVLModel, native_config
from camvr.backbones.qwen_vl.tokenizer import VOCABULARY_FILE, build_tokenizer
from camvr.backbones.qwen_vl.weights import read_published, to_native, to_published
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import read_json, scratch_folder
from camvr.plumbing.hub import Source

SYSTEM_PROMPT = "You are a helpful assistant."

logger = logging.getLogger(__name__)


class QwenVLProcessor(NamedTuple):
    image_processor: Any
    tokenizer: Any
    is_chat: bool  # Qwen-VL-Chat speaks ChatML; the base model is prompted with plain text


class QwenVL(Backbone):
    title = "Qwen-VL and Qwen-VL-Chat"
    image_preparation = "resized to a square"
    model_types = ("qwen",)
    encoder_name = "vision"
    projector_names = ("resampler",)
    decoder_name = "model.layers"
    tokens_per_image = QUERIES

    def __init__(self, model: Any, processor: QwenVLProcessor, source: Source) -> None:
        super().__init__(model, processor, source)
        self.grid_dim = model.config.visual["width"]
        start, end, text_end = self.tokenizer.convert_tokens_to_ids(["<|im_start|>", "<|im_end|>", "<|endoftext|>"])
        self.end_of_turn_id = end if processor.is_chat else text_end
        self.other_stop_ids = [start, text_end] if processor.is_chat else []
        self.answer_prefix = "" if processor.is_chat else " "

    @classmethod
    def load_processor(cls, source: Source) -> QwenVLProcessor:
        if "visual" not in source.config:
            raise InputError(f"{source.name}: is a Qwen language model with no vision. Use Qwen/Qwen-VL-Chat.")
        visual, tokenizer = source.config["visual"], build_tokenizer(source.require(VOCABULARY_FILE))
        if tokenizer.convert_tokens_to_ids("<img>") != visual["image_start_id"]:
            raise InputError(f"{source.name}: its {VOCABULARY_FILE} does not fit its config.json. Fetch it again.")
        generation = source.find("generation_config.json")
        if generation is None:
            logger.warning("%s has no generation_config.json, so it is prompted as the base model.", source.name)
        size = {"height": visual["image_size"], "width": visual["image_size"]}
        pictures = CLIPImageProcessorPil(size=size, do_center_crop=False)
        is_chat = generation is not None and read_json(generation).get("chat_format") == "chatml"
        return QwenVLProcessor(pictures, tokenizer, is_chat)

    @classmethod
    def load_model(cls, source: Source, **loading: Any) -> Any:
        config, weights = native_config(source.config), to_native(read_published(source), source.config)
        if loading.get("device_map"):  # renamed weights that go to disk cannot be read from the published files
            loading.setdefault("offload_folder", str(scratch_folder()))
        return QwenVLModel.from_pretrained(None, config=config, state_dict=weights, output_loading_info=True, **loading)

    @classmethod
    def build_model(cls, source: Source, dtype: torch.dtype) -> Any:
        return QwenVLModel(native_config(source.config)).to(dtype)

    def save_model(self, folder: Path) -> None:
        """Under the published names, which other tools read too."""
        weights = to_published(self.model.state_dict(), self.source.config)
        save_torch_state_dict(weights, folder, max_shard_size="5GB", metadata={"format": "pt"})

    def encode_images(self, images: Sequence[Image.Image]) -> list[Tensor]:
        pixels = self.processor.image_processor(list(images), return_tensors="pt")["pixel_values"]
        return list(self.encoder(stack_for(self.encoder, pixels)))

    def project(self, grids: Sequence[Tensor], gates: Sequence[Tensor] = ()) -> list[Tensor]:
        resampler = self.model.resampler
        tokens = resampler(stack_for(resampler, grids), stack_for(resampler, gates) if gates else None)  # Eqs. 16-17
        return list(tokens.unflatten(1, (math.isqrt(QUERIES), -1)))  # each query carries a place in a square grid

    def render(self, turns: Sequence[Message], system: str | None = None) -> str:
        image = f"<img>{self.format.marker}</img>"
        if not self.processor.is_chat:
            return (f"{system}\n" if system else "") + "".join(
                f"{image * images}{question} Answer:" + ("" if answer is None else f" {answer}\n")
                for images, question, answer in turns
            )
        text = f"<|im_start|>system\n{system or SYSTEM_PROMPT}<|im_end|>\n"
        for images, question, answer in turns:
            pictures = "".join(f"Picture {number}: {image}\n" for number in range(1, images + 1))
            text += f"<|im_start|>user\n{pictures}{question}<|im_end|>\n<|im_start|>assistant\n"
            if answer is not None:
                text += f"{answer}<|im_end|>\n"
        return text
