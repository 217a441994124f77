"""The model under test, and what it is asked."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import cycle, islice, product
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import torch
from PIL import Image

from camvr import CamvrConfig, CamvrModel, InputError
from camvr.backbones import Backbone, Exchange, load_backbone
from camvr.backbones.loading import resolve_dtype
from camvr.dialogue import lora
from camvr.dialogue.checkpoint import CONFIG_FILE, start_from
from camvr.dialogue.config import SHIPPED
from camvr.plumbing.files import read_json, scratch_folder, write_json
from eval.benchmarks.full_size import shape_folder

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
ANSWER_TOKENS = 8  # few, so that what a turn costs beside decoding weighs the more

_THINGS = "cup dog lamp bus tree book clock chair plate bird door hat boat phone horse bag sign bed cake bench"
_LOOKS = "red blue green black white brown tall small round broken wooden metal"
_ASKING = (
    "Can you see a {} anywhere in this picture now",
    "What shape is the {} on the left hand side",
    "How large does the {} look beside the other things",
    "Is the {} old and worn or is it new",
    "What do you think that the {} is made of",
    "Does the {} stand in the light or the shade",
    "How far from the camera would the {} be now",
    "Is there anything at all lying under the {} there",
    "Which way is the {} facing in this one photo",
    "Would you say that the {} is clean or dirty",
)
_ANSWER = "The {} seems to be close to the middle of the scene and to the wall but it is hard to say from here"
_ASKING_BACK = (
    "What did you tell me about the {} before that",
    "Please remind me what you said of the {} then",
    "Are you still sure about the {} that we saw",
    "Can we go back to the {} for a moment",
)
_EARLY_TURNS = 8


def picture(seed: int) -> Image.Image:
    return Image.fromarray(np.random.default_rng(seed).integers(256, size=(480, 640, 3), dtype=np.uint8))


PICTURE = picture(0)


@dataclass(frozen=True)
class Subject:
    model: str  # a backbone or a checkpoint's folder; with `is_shape`, the name of one to make with random weights
    is_shape: bool = False
    layers: int | None = None
    device: str = "cpu"
    dtype: str = "auto"
    repeats: int = 5
    encoders: Mapping[str, Any] = field(default_factory=dict)  # the settings that name others than the default ones

    def load(self, *, with_lora: bool = False, attention: str = "sdpa", **loading: Any) -> CamvrModel:
        """A checkpoint's LoRA is merged unless it is asked for. Then a model that has none gets one."""
        config = CamvrConfig(**self.encoders)
        loading = {"dtype": self.dtype, "device_map": self.device, "attn_implementation": attention} | loading
        if self.is_shape:
            model = CamvrModel(self._random_backbone(), config)
            model.backbone.model.set_attn_implementation(attention)
            assert model.steps.unit
            start_from(model.steps.unit, SHIPPED)
        elif Path(self.model, CONFIG_FILE).is_file():
            model = CamvrModel.from_pretrained(self.model, **loading)
        else:
            model = CamvrModel.from_backbone(self.model, config, **loading)
        if not (model.encoders and model.config.recalls_sources):
            raise InputError(f"{self.model}: has no memory of today's kind. Give a backbone, or a newer checkpoint.")
        if not with_lora:
            model.merge_lora()
        elif not lora.get_config(model.backbone):
            model.add_lora(rank=16, targets="all")
        return model.eval()

    @cached_property
    def folder(self) -> Path:
        folder = shape_folder(self.model, scratch_folder())
        if self.layers:
            config = read_json(folder / "config.json")
            config.get("text_config", config)["num_hidden_layers"] = self.layers
            write_json(folder / "config.json", config)
        return folder

    def _random_backbone(self) -> Backbone:
        empty = load_backbone(self.folder, device_map="meta")
        torch.manual_seed(0)
        with torch.device(self.device):
            model = empty.build_model(empty.source, resolve_dtype(self.dtype, on_gpu=self.device != "cpu"))
        return type(empty)(model, empty.processor, empty.source)


def vary(model: CamvrModel, **changes: Any) -> CamvrModel:
    """It shares the backbone and the encoders. It has its own copy of the modules' weights, and its own caches."""
    variant = CamvrModel(model.backbone, replace(model.config, **changes))
    assert model.adapter and variant.adapter
    variant.adapter.load_state_dict(model.adapter.state_dict())
    return variant


def as_trained(model: CamvrModel) -> CamvrModel:
    """A copy whose C is not zero. The last question's keys and values then differ from those of its words alone."""
    variant = vary(model)
    assert variant.adapter
    weight = variant.adapter.outward.weight
    weight.data += 0.01 * torch.randn(weight.shape, generator=torch.Generator().manual_seed(0)).to(weight)
    return variant


def forget_texts(model: CamvrModel) -> None:
    """Rivals share the sentence encoder, and none may profit from what it has encoded for another."""
    if model.encoders:
        model.encoders.text.kept.clear()


class Talk:
    """Texts of an exact length. A random model has a toy tokenizer, so its words become ones that are one token."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        words = (backbone.decode([token]) for token in range(min(2000, len(backbone.tokenizer))))
        self.words = [word for word in words if len(word) > 2 and word.isalpha() and self._is_whole(word)]
        self._turns = list(product(map(" ".join, product(_LOOKS.split(), _THINGS.split())), _ASKING))
        Random(0).shuffle(self._turns)

    def _is_whole(self, word: str) -> bool:
        return len(self.backbone.word_ids(word)) == 1

    def _text(self, words: str, tokens: int, mark: str) -> str:
        chosen = islice(cycle(words.split()), tokens - 1)
        stand_in = self.words
        said = (one if self._is_whole(one) else stand_in[zlib.crc32(one.encode()) % len(stand_in)] for one in chosen)
        return " ".join(said) + mark

    def question(self, number: int = 0) -> str:
        """Of 12 tokens, about one of the first turns. The first 32 differ from each other, and from every turn."""
        wording, turn = divmod(number, _EARLY_TURNS)
        return self._text(_ASKING_BACK[wording % len(_ASKING_BACK)].format(self._turns[turn][0]), 12, "?")

    def history(self, turns: int, answer_tokens: int = ANSWER_TOKENS) -> list[Exchange]:
        """Questions of 12 tokens, of which the first 2,400 all differ."""
        return [
            Exchange(self._text(asking.format(thing), 12, "?"), self._text(_ANSWER.format(thing), answer_tokens, "."))
            for thing, asking in islice(cycle(self._turns), turns)
        ]
