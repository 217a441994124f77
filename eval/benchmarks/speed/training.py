"""A forward and a backward pass over one 10-turn dialogue. Every rival supervises the same answers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch.nn import functional as F

from camvr import CamvrModel
from camvr.data import Dialogue, MtifSettings, build_mtif, load_image, read_dialogues
from camvr.dialogue import lora
from camvr.dialogue.features import ImageFeatures
from camvr.dialogue.script import Script
from camvr.dialogue.teacher_forcing import build_prompts
from camvr.files import scratch_folder
from camvr.training.memory_estimate import activation_bytes, largest_batch
from camvr.training.samples import Sample
from eval.benchmarks.memory.variant import vary
from eval.benchmarks.speed.subject import Subject
from eval.benchmarks.speed.timing import Clock, Figure, Rival, peak_megabytes, race


def ten_turn_dialogues(count: int) -> list[Dialogue]:
    """Each about one picture."""
    build_mtif(folder := scratch_folder() / "mtif", MtifSettings(dialogues=3 * count + 10, min_turns=10, max_turns=10))
    return [one for one in read_dialogues(folder / "train.jsonl") if len(one.image_paths()) == 1][:count]


def packed(model: CamvrModel, dialogue: Dialogue) -> float:
    loss = model([dialogue], num_items_in_batch=1).loss
    loss.backward()
    return loss.item()


def turn_by_turn(model: CamvrModel, dialogue: Dialogue, *, encodes: bool) -> float:
    """The same prompts, one pass each. It is spared the modules' backward pass."""
    backbone, script, total = model.backbone, Script.of([dialogue], None), 0.0
    with torch.no_grad():
        prompts = build_prompts(
            backbone, model.adapter, model.config, script, model.features.batch(script.images), None
        )
    for turn, prompt in zip(script.decoded, prompts, strict=True):
        if encodes:
            prompt = replace(prompt, grids=ImageFeatures(backbone).batch(script.images))
        answer = backbone.answer_ids(script.exchanges[turn].answer)
        logits = backbone([prompt], [answer]).float()
        loss = F.cross_entropy(logits, torch.tensor(answer, device=logits.device), reduction="sum")
        loss.backward()
        total += loss.item()
    return total


def _sft(model: CamvrModel, dialogues: Sequence[Dialogue]) -> Rival:
    """TRL's own collator and loss on the whole dialogue as text, with the same LoRA. The picture is not tiled."""
    import trl
    from datasets import Dataset

    backbone = model.backbone
    stock = backbone.load_model(backbone.source, dtype=backbone.model.dtype, device_map=str(backbone.device))[0]
    stock.set_attn_implementation(backbone.model.config._attn_implementation)
    processor = backbone.load_processor(backbone.source)
    processor.image_processor.do_image_splitting = False
    rows = [
        {
            "images": [load_image(dialogue.image_paths()[0])],
            "messages": [
                {"role": role, "content": text}
                for turn in dialogue.turns
                for role, text in (("user", turn.question), ("assistant", turn.target))
            ],
        }
        for dialogue in dialogues
    ]
    on_cpu, is_half = backbone.device.type == "cpu", backbone.model.dtype == torch.bfloat16
    settings = trl.SFTConfig(
        str(scratch_folder() / "sft"), use_cpu=on_cpu, bf16=is_half, activation_checkpointing=False, max_length=None
    )
    data, adapters = Dataset.from_list(rows), lora.get_config(backbone)
    trainer: Any = trl.SFTTrainer(stock, settings, train_dataset=data, processing_class=processor, peft_config=adapters)
    trainer.model.train()

    def run(clock: Clock) -> None:
        batch = trainer.data_collator([data[clock.repeat]])
        trainer.compute_loss(trainer.model, {key: value.to(backbone.device) for key, value in batch.items()}).backward()

    return run


def measure(subject: Subject) -> Iterator[Figure]:
    # On a CPU, SDPA's backward pass is the slower in bfloat16.
    model = subject.load(merged=False, attention="eager" if subject.device == "cpu" else "sdpa")
    backbone, dialogues = model.backbone, ten_turn_dialogues(subject.repeats + 1)
    unfocused, uncached = vary(model, use_focus=False), vary(model)
    for weight in lora.parameters(backbone):
        weight.requires_grad_()
    features = scratch_folder()
    for one in (model, unfocused):
        one.features.cache(features, [path for own in dialogues for path in own.image_paths()])
    for one in (model, unfocused, uncached):
        one.train()
    steps = {
        "Training, focus on": partial(packed, model),
        "Training, focus off": partial(packed, unfocused),
        "Training, focus on, features not cached": partial(packed, uncached),
        "encodes": partial(turn_by_turn, unfocused, encodes=True),
        "caches": partial(turn_by_turn, unfocused, encodes=False),
    }

    def on_next_dialogue(step: Any, clock: Clock) -> None:
        step(dialogues[clock.repeat])

    rivals: dict[str, Rival] = {name: partial(on_next_dialogue, step) for name, step in steps.items()}
    if not subject.is_shape:
        rivals["TRL"] = _sft(model, dialogues)
    with torch.autocast(backbone.device.type, torch.bfloat16, enabled=backbone.model.dtype == torch.bfloat16):
        laps = race(rivals, subject.repeats, "Training")
        peak = peak_megabytes(partial(packed, model, dialogues[0]), backbone.device)
    tokens = [sum(len(backbone.answer_ids(turn.target)) for turn in one.turns) for one in dialogues[1:]]
    each = {name: [1000 * time / n for time, n in zip(lap.whole, tokens, strict=True)] for name, lap in laps.items()}
    peers = {"encodes": "a pass for each turn that encodes", "caches": "the same with cached features"}
    peers |= {"TRL": "TRL's SFTTrainer on the full history"} if "TRL" in each else {}
    for work in list(steps)[:3]:
        for name, peer in peers.items():
            yield Figure(work, peer, each[work], each[name], "ms a token")
    batch = largest_batch(model, [Sample(dialogues[0], [True] * 10)], 1)
    estimate = activation_bytes(model, batch, backbone.model.dtype.itemsize, checkpointing=False) / 1e6
    yield Figure("A training step's activations", "--dry_run's estimate", [peak], [estimate], "MB")
