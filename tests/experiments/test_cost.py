"""What is timed and what is counted. The clock is a fake one, which only the model's work moves."""

import pytest
import torch
from safetensors.torch import load_file

from camvr.backbones import tiny
from camvr.backbones.llava import Llava
from camvr.decoding.batch import Decoding
from camvr.experiments import cost
from camvr.experiments.sweep import CostSettings, recipe_of
from tests.helpers import OFF, SMALL

BRIEF = CostSettings(turns=3, new_tokens=2, repeats=2, warmup=1, dtype="float32")


def _values(source, settings=BRIEF):
    source = source if isinstance(source, str) else recipe_of({"backbone": "tiny:llava", **SMALL, **source})
    return {name: cell["value"] for name, cell in cost.measure_cost(source, settings)["costs"].items()}


def test_encoding_counts_in_the_first_turn_alone_and_warm_up_in_none(monkeypatch):
    clock, encodings = [0], [9000, 100, 300]
    encode, step = Llava.encode_images, Decoding.step

    def timed_encode(self, images):
        clock[0] += encodings.pop(0)
        return encode(self, images)

    def timed_step(self):
        self._stop_ids = list(range(len(self.backbone.tokenizer) - 1))  # so, left alone, it would stop at once
        clock[0] += 1
        return step(self)

    monkeypatch.setattr(cost, "_now_ms", lambda: clock[0])
    monkeypatch.setattr(Llava, "encode_images", timed_encode)
    monkeypatch.setattr(Decoding, "step", timed_step)
    values = _values({}, CostSettings(turns=3, new_tokens=5, repeats=2, warmup=1, dtype="float32"))
    assert (values["first_turn_ms"], values["later_turn_ms"], values["last_turn_ms"]) == (205, 5, 5)


def test_the_clock_waits_for_the_gpu(monkeypatch):
    waits = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: waits.append(cost.time.perf_counter()))
    assert cost._now_ms() >= 1000 * waits[0]


def test_parameters_agree_with_the_weights_file():
    weights = load_file(tiny.folder("tiny:llava") / "model.safetensors")
    total = sum(weight.numel() for weight in weights.values())
    projector = sum(weight.numel() for name, weight in weights.items() if "projector" in name)
    lora = 2 * 4 * 2 * (64 + 64)  # layers, projections, rank, and the two widths

    def counts(source):
        values = _values(source)
        return [values[f"{name}_parameters"] for name in ("trainable", "added", "total")]

    assert counts("tiny:llava") == [0, 0, total]
    assert counts(OFF | {"lora_rank": 2, "unfreeze": "projector"}) == [lora + projector, lora, total + lora]
    assert counts(OFF | {"lora_rank": 2, "load_in_4bit": True}) == [lora, lora, total + lora]
    trainable, added, whole = counts({})
    assert trainable == added == whole - total > 0


def test_a_state_of_vectors_grows_with_the_slots_and_one_of_sources_only_as_they_fill():
    small, large = (_values({"memory_slots": slots, "recall_tokens": 0})["state_mb"] * 2**20 for slots in (32, 96))
    assert large - small == pytest.approx(64 * 32 * 4, abs=16)
    assert _values({"memory_slots": 32})["state_mb"] == _values({"memory_slots": 96})["state_mb"]
