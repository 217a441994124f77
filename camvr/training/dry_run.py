"""Checks a recipe, its data and its label masks without any weights, and says what the run would need."""

import math
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import torch
from transformers import TrainingArguments

from camvr.backbones.parts import part_of
from camvr.dialogue.checkpoint import Checkpoint
from camvr.dialogue.config import SHIPPED
from camvr.dialogue.lengths import check_lengths
from camvr.dialogue.model import CamvrModel
from camvr.plumbing.errors import InputError
from camvr.training.base_recipe import CHECKPOINTING
from camvr.training.corpus import Corpus
from camvr.training.labels import RenderedTurn, check_labels, find_sample, render_sample
from camvr.training.launch import ZeroPlan, build_arguments, resolve_values, validate_deepspeed
from camvr.training.memory_estimate import checkpoint_bytes, estimate_bytes, host_bytes, largest_batch
from camvr.training.recipe import Recipe
from camvr.training.resuming import require_unfinished, resume_point, run_identity
from camvr.training.run import backbone_dtype, load_model, ready_to_train


@dataclass(frozen=True)
class Plan:
    backbone: str
    parameters: int
    trained: dict[str, int]  # parameters by group
    data: list[dict[str, str | int]]
    gpus: int
    strategy: str
    global_batch: int
    accumulation: int
    steps: int
    largest_batch_tokens: int
    memory_gb: dict[str, float]  # on each GPU, by use
    offloaded_gb: float  # in the CPU memory of all the machines together
    checkpoint_gb: float
    disk_gb: float  # at most, without cached features
    warnings: list[str]
    sample_id: str
    sample: list[RenderedTurn]


def dry_run(recipe: Recipe, gpus: int = 1, show: str | None = None) -> Plan:
    """Nothing is written, and no GPU is needed. `show` is the id of the dialogue to render; by default, the first."""
    out = Path(recipe.output_dir).expanduser()
    require_unfinished(out)
    values = resolve_values(recipe, gpus)
    zero = ZeroPlan.of(values["deepspeed"]) if values.get("deepspeed") else None
    if zero and find_spec("deepspeed"):
        with redirect_stdout(sys.stderr):  # it logs as it is imported
            validate_deepspeed(values["deepspeed"])
    arguments = build_arguments(values | {"use_cpu": True, "deepspeed": None, "tf32": None, "ddp_backend": None})
    corpus = Corpus.read(recipe, arguments.seed, together=False)
    resume_point(arguments, out, run_identity(recipe, corpus, gpus))
    # The machine to be rented has bfloat16, whatever this one has.
    assumed = recipe.dtype == "auto" and zero is None and not values.get("use_cpu") and not arguments.fp16
    dtype = torch.bfloat16 if assumed else backbone_dtype(recipe, arguments, zero, on_gpu=False)
    model = load_model(recipe, dtype, "meta")
    if recipe.model.use_memory and not recipe.init_from and (start := recipe.model.memory_from) and start != SHIPPED:
        Checkpoint.open(start)  # a model with no weights does not start from it
    ready_to_train(model, recipe, zero)
    dialogues = corpus.dialogues(with_validation=True)
    check_lengths(model, dialogues, window=recipe.model.history_window)
    check_labels(model.backbone, dialogues)

    size, accumulation = arguments.per_device_train_batch_size, arguments.gradient_accumulation_steps
    batches = (math.floor if arguments.dataloader_drop_last else math.ceil)(sum(corpus.epoch_counts()) / (size * gpus))
    if not batches:
        raise InputError("With dataloader_drop_last, the data does not fill one batch. Remove it, or add data.")
    steps = math.ceil(arguments.num_train_epochs * math.ceil(batches / accumulation))
    steps = arguments.max_steps if arguments.max_steps > 0 else steps
    batch = largest_batch(model, corpus.samples(), size)
    is_float32_decoder = zero is None and "decoder" in recipe.parts and arguments.mixed_precision == "no"
    memory = estimate_bytes(
        model,
        batch,
        itemsize=4 if is_float32_decoder else dtype.itemsize,
        checkpointing=bool(values.get(CHECKPOINTING)),
        load_in_4bit=recipe.load_in_4bit,
        zero=zero,
        gpus=gpus,
    )
    shown = find_sample(corpus.samples(), show)
    return Plan(
        backbone=f"{model.backbone.name}, {str(dtype).removeprefix('torch.')}" + ", 4-bit" * recipe.load_in_4bit,
        parameters=sum(weight.numel() for weight in model.parameters()),
        trained=_trained(model),
        data=[
            {
                "path": data.path,
                "dialogues": len(data.dialogues),
                "skipped": data.skipped,
                "samples": len(data.samples),
                "cropped": sum(sample.random_crop for sample in data.samples),
                "per_epoch": count,
            }
            for data, count in zip(corpus.training, corpus.epoch_counts(), strict=True)
        ],
        gpus=gpus,
        strategy=f"ZeRO-{zero.stage}" + " with offload" * zero.offloads_optimizer if zero else "no DeepSpeed",
        global_batch=size * accumulation * gpus,
        accumulation=accumulation,
        steps=steps,
        largest_batch_tokens=batch.tokens,
        memory_gb={use: amount / 2**30 for use, amount in memory.items()},
        offloaded_gb=host_bytes(model, zero) / 2**30,
        checkpoint_gb=checkpoint_bytes(model, zero) / 2**30,
        disk_gb=_checkpoints_at_once(arguments, steps) * checkpoint_bytes(model, zero) / 2**30,
        warnings=_warnings(recipe, zero, sum(memory.values()) / 2**30),
        sample_id=shown.dialogue.id,
        sample=render_sample(model, shown),
    )


def _checkpoints_at_once(arguments: TrainingArguments, steps: int) -> int:
    """The oldest goes only after the newest is whole. The final model counts as one more."""
    every = arguments.save_steps if arguments.save_steps >= 1 else arguments.save_steps * steps
    saves = {"no": 0, "steps": math.ceil(steps / max(every, 1))}.get(arguments.save_strategy)
    saves = math.ceil(arguments.num_train_epochs) if saves is None else saves
    return min(saves, arguments.save_total_limit or saves) + 1


def _warnings(recipe: Recipe, zero: ZeroPlan | None, gigabytes: float) -> list[str]:
    needs = {
        "deepspeed": zero is not None,
        "flash_attn": recipe.attn_implementation == "flash_attention_2",
    }
    found = [
        f"The run needs {name}, which is not installed here." for name in needs if needs[name] and not find_spec(name)
    ]
    if recipe.init_from and (trained_on := Checkpoint.open(recipe.init_from).backbone_name) != recipe.backbone:
        found.append(
            f"{recipe.init_from} was trained on {trained_on}. The run stops unless the backbone is a copy of it."
        )
    if too_small := [size for size in (40, 80) if gigabytes > 0.9 * size]:
        found.append(
            f"This is too much, or too close, for GPUs of {too_small[-1]} GB. Try more GPUs with ZeRO-3, a lower "
            "per_device_train_batch_size, bptt_turns, LoRA, or zero3_offload.json."
        )
    return found


def _trained(model: CamvrModel) -> dict[str, int]:
    counts: dict[str, int] = {}
    parts = {"memory": model.adapter.vcmu, "focus": model.adapter.avfg} if model.adapter else {}
    learning = [name for name, part in parts.items() if part and next(part.parameters()).requires_grad]
    modules = " and ".join(learning) or "C"
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            pretrained = part_of(model.backbone, name.removeprefix("backbone.model."))
            group = modules if name.startswith("adapter.") else "LoRA" if ".lora_" in name else pretrained
            counts[group] = counts.get(group, 0) + weight.numel()
    return counts
