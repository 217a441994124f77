"""Ways of loading a checkpoint, each beside the default with LoRA merged."""

from collections.abc import Iterator

import torch
from transformers import BitsAndBytesConfig

from camvr import CamvrModel
from eval.benchmarks.speed import loops
from eval.benchmarks.speed.subject import Subject, Talk
from eval.benchmarks.speed.timing import Figure, race


def measure(subject: Subject) -> Iterator[Figure]:
    default = subject.load()
    talk, backbone = Talk(default.backbone), default.backbone
    history = talk.history(9, 8)

    def beside_default(name: str, model: CamvrModel) -> Figure:
        pair = {"default": default, name: model}
        rivals = {
            key: loops.chat(one, loops.states_after(one, history)[-1], talk.question, 8) for key, one in pair.items()
        }
        laps = race(rivals, subject.repeats, name)
        return Figure("Turn 10", name, laps["default"].whole, laps[name].whole)

    yield beside_default("LoRA not merged", subject.load(merged=False))
    yield beside_default("eager attention", subject.load(attention="eager"))
    if not subject.is_shape:  # the others are made as weights are read
        skipped = [backbone.encoder_name, *backbone.projector_names, "lm_head"]
        eight_bit = BitsAndBytesConfig(load_in_8bit=True, llm_int8_skip_modules=skipped)
        yield beside_default("float32", subject.load(dtype=torch.float32))
        yield beside_default("8-bit, LoRA not merged", subject.load(merged=False, quantization_config=eight_bit))
        yield beside_default("4-bit, LoRA not merged", subject.load(merged=False, load_in_4bit=True))
