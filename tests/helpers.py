import json
import os
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForImageTextToText, AutoProcessor

from camvr import CamvrConfig, CamvrModel
from camvr.backbones import load_backbone
from camvr.dialogue.stored.model import StoredModel
from camvr.dialogue.stored.records import StoredConfig
from camvr.plumbing.images import load_image

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
TINY = FIXTURES / "tiny-smolvlm"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
ENCODERS = {"text_encoder": "tiny:sentences", "picture_encoder": "tiny:siglip"}
SMALL = {"memory_slots": 32, "memory_dim": 32, "focus_grid": 4, **ENCODERS}
OFF = {"use_memory": False, "use_focus": False}
PAPER = {"recall_tokens": 0, "initial_memory": "zeros", "write_answers": False, "memory_from": None}


def shared_data(name):
    folder = ROOT.parent / "shared" / "data" / name
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the real files, ../shared/data/{name}, are absent")
    return folder


def scramble(module, scale=0.2):
    """Moves every trainable weight, so that parts which start at zero or wide open take effect."""
    with torch.no_grad():
        for parameter in module.parameters():
            if parameter.requires_grad:
                parameter.add_(scale * torch.randn_like(parameter))
    return module


def make_model(backbone=TINY, *, lora=False, seed=0, **config):
    torch.manual_seed(seed)
    model = CamvrModel.from_backbone(backbone, CamvrConfig(**SMALL | config), dtype="float32")
    if lora:
        model.add_lora(rank=2, alpha=2)
    return scramble(model)


def make_stored(backbone=TINY, *, lora=False, seed=0, **config):
    """As a checkpoint of formats 1 and 2 opens."""
    loaded = load_backbone(backbone, dtype="float32")
    torch.manual_seed(seed)
    model = StoredModel(loaded, StoredConfig(**SMALL | config))
    if lora:
        model.add_lora(rank=2, alpha=2)
    return scramble(model)


class Scripted:
    """A `Sampling` that picks each token from its logits with this function."""

    def __init__(self, pick):
        self.pick = pick

    def choose(self, logits, *_):
        return self.pick(logits)


def first_logits(model, question, images=None, state=None):
    """What `chat` chooses its first token from, through transformers' `generate`."""
    seen = []
    model.chat(question, images, state, max_new_tokens=1, logits_processor=[lambda _, row: seen.append(row) or row])
    return seen[0][0]


def talk(model, dialogue, state=None):
    replies = []
    for index, turn in enumerate(dialogue.turns):
        replies.append(model.chat(dialogue.user_text(index), list(turn.images), state, max_new_tokens=5))
        state = replies[-1].state
    return replies


def stored(folder):
    files = [*folder.glob("*.safetensors"), *folder.glob("lora/*.safetensors"), *folder.glob("backbone/*.safetensors")]
    return {name: weight for path in files for name, weight in load_file(path).items()}


def assert_close(actual, expected, atol=2e-4):
    torch.testing.assert_close(actual, expected, atol=atol, rtol=0)


def assert_refused(result, *phrases):
    """The command exited 2 with one message, which has these phrases."""
    assert result.code == 2, result.err
    assert result.err.count("error:") == 1 and "Traceback" not in result.err
    for phrase in phrases:
        assert str(phrase) in result.err[result.err.index("error:") :]


def write_lines(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def by_text(images, image_at):
    return images if isinstance(images, dict) else {image_at: images}


def stock_inputs(processor, texts, images=(), image_at=0, system=None):
    """`texts` alternate between the user and the assistant. The images go with `texts[image_at]`, or by their keys."""
    shown = by_text(images, image_at)
    images = [path for own in shown.values() for path in own]
    messages = [
        {
            "role": "assistant" if index % 2 else "user",
            "content": [*({"type": "image"} for _ in shown.get(index, ())), {"type": "text", "text": text}],
        }
        for index, text in enumerate(texts)
    ]
    messages[:0] = [{"role": "system", "content": [{"type": "text", "text": system}]}] * bool(system)
    prompt = processor.apply_chat_template(messages, add_generation_prompt=len(texts) % 2 == 1)
    return processor(text=prompt, images=[load_image(path) for path in images] or None, return_tensors="pt")


class Stock:
    """Plain transformers, with none of camvr's prompt building."""

    def __init__(self, name):
        self.processor = AutoProcessor.from_pretrained(name, do_image_splitting=False)
        self.model = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)

    def inputs(self, texts, images=(), image_at=0, system=None):
        return stock_inputs(self.processor, texts, images, image_at, system)

    @torch.no_grad()
    def answer_logits(self, texts, images=(), image_at=0, system=None):
        """The logits that predict the last text and its end-of-turn token, and those tokens."""
        start = self.inputs(texts[:-1], images, image_at, system)["input_ids"].shape[1]
        inputs = self.inputs(texts, images, image_at, system)
        ids = inputs["input_ids"][0].tolist()
        end = ids.index(self.processor.tokenizer.eos_token_id, start) + 1
        return self.model(**inputs).logits[0, start - 1 : end - 1], ids[start:end]

    def answer(self, texts, images=(), **generate):
        inputs = self.inputs(texts, images)
        new = self.model.generate(**inputs, **generate)[0, inputs["input_ids"].shape[1] :]
        return self.processor.decode(new, skip_special_tokens=True).strip()
