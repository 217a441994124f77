"""A few steps of a shipped recipe, and its peak memory beside `--dry_run`'s estimate."""

import math
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from safetensors.torch import load_file

from camvr import CamvrModel
from camvr.data import MtifSettings, build_mtif
from camvr.dialogue import checkpoint, lora
from camvr.experiments.cost import peak_resident_bytes
from camvr.plumbing import processes
from camvr.plumbing.files import read_json
from camvr.training import Recipe, train
from camvr.training.trainer import CamvrTrainer
from eval.benchmarks.gpu_check.findings import Findings, Skipped, require
from eval.benchmarks.gpu_check.parts import PARTS
from eval.benchmarks.gpu_check.setting import ROOT, Setting
from eval.benchmarks.speed.timing import Figure

_STEPS, _ACCUMULATION = 3, 2


def _data_folder(name: str, setting: Setting) -> Path:
    return setting.work / f"data-{PARTS[name].ranks(setting)}"


def estimate_file(name: str, setting: Setting) -> Path:
    return setting.work / f"{name}-estimate.json"


def write_data(name: str, setting: Setting) -> None:
    """An epoch is one step, so that the heaviest batch is also met once the optimizer has its state."""
    count = _ACCUMULATION * PARTS[name].ranks(setting)
    if not (folder := _data_folder(name, setting)).exists():
        turns = setting.turns
        build_mtif(folder, MtifSettings(count + 2, val_dialogues=1, test_dialogues=1, min_turns=turns, max_turns=turns))


def recipe_of(name: str, setting: Setting) -> Recipe:
    part = PARTS[name]
    overrides = {
        "backbone": str(setting.backbone(part.size)),
        "train_data": str(_data_folder(name, setting) / "train.jsonl"),
        "output_dir": str(setting.work / name),
        "deepspeed": str(ROOT / "recipes" / "deepspeed" / f"zero{part.zero}.json") if part.zero else None,
        "use_cpu": not setting.gpus,
        **setting.encoders,
        "max_steps": _STEPS,
        "global_batch_size": _ACCUMULATION * part.ranks(setting),
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "save_strategy": "no",
    }
    return Recipe.load(ROOT / "recipes" / "configs" / f"{part.recipe}.yaml", overrides)


def require_finite_steps(out: Path, seen: dict[str, Any]) -> None:
    history = read_json(out / "trainer_state.json")["log_history"]
    seen["seconds of training"] = history[-1]["train_runtime"]
    for key in ("loss", "grad_norm"):
        values = [entry[key] for entry in history if key in entry]
        seen[key] = [f"{value:.4g}" for value in values]
        require(len(values) == _STEPS and all(0 < value < math.inf for value in values), f"{key} was {values}.")


def require_moved(before: Path, after: Path, seen: dict[str, Any]) -> None:
    """Two checkpoints are compared in bfloat16, since DeepSpeed's cast alone would change float32 weights."""

    def moved(file: Path) -> dict[str, bool]:
        old, new = load_file(before / file), load_file(after / file)
        require(all(old[key].shape == new[key].shape for key in old), f"{file} holds tensors of other shapes.")
        return {key: not torch.equal(old[key].bfloat16(), new[key].bfloat16()) for key in old}

    modules = moved(Path(checkpoint.WEIGHTS_FILE))
    adapted = [one for key, one in moved(Path(checkpoint.LORA_FOLDER, lora.WEIGHTS_FILE)).items() if "lora_B" in key]
    seen["modules"] = f"{sum(modules.values())} of {len(modules)} tensors"
    seen["LoRA"] = f"{sum(adapted)} of {len(adapted)} layers"
    require(any(one for key, one in modules.items() if key.startswith("vcmu.")), "The memory did not move.")
    require(adapted and all(adapted), "Some of LoRA's layers did not move.")


def _require_as_planned(model: CamvrModel, name: str, recipe: Recipe, setting: Setting) -> None:
    backbone = model.backbone
    is_sharded = hasattr(backbone.model.get_input_embeddings().weight, "ds_tensor")
    found = (backbone.device.type, backbone.model.dtype, backbone.is_4bit, is_sharded, processes.count())
    device, part = torch.device(setting.device).type, PARTS[name]
    planned = (device, torch.bfloat16, recipe.load_in_4bit, part.zero == 3, part.ranks(setting))
    require(found == planned, f"The device, precision, 4 bits, sharding and ranks are {found}, not {planned}.")


def _peaks(setting: Setting) -> dict[str, int]:
    if not setting.gpus:
        return {"resident": peak_resident_bytes()}
    return {"allocated": torch.cuda.max_memory_allocated(), "reserved": torch.cuda.max_memory_reserved()}


def _train(recipe: Recipe, start: Path) -> CamvrModel:
    """Also saves the weights that it starts from. A checkpoint of the trainer's would hold gigabytes of its own."""

    def trainer(model: CamvrModel, *arguments: Any, **options: Any) -> CamvrTrainer:
        model.save_pretrained(start, is_main_process=processes.rank() == 0)
        return CamvrTrainer(model, *arguments, **options)

    with patch("camvr.training.run.CamvrTrainer", trainer):
        return train(recipe)


def run(name: str, setting: Setting, findings: Findings) -> None:
    recipe, start = recipe_of(name, setting), setting.work / f"{name}-start"
    model, out = _train(recipe, start), Path(recipe.output_dir)
    every = processes.from_all(_peaks(setting))
    peaks = {kind: max(own[kind] for own in every) / 2**30 for kind in every[0]}
    if processes.rank() > 0:
        return
    with findings.check("It trained as planned, in bfloat16"):
        _require_as_planned(model, name, recipe, setting)
    with findings.check("Every step's loss and gradient are finite") as seen:
        require_finite_steps(out, seen)
    with findings.check("The saved weights have moved") as seen:
        require_moved(start, out, seen)
    with findings.check("Peak memory is within --dry_run's estimate") as seen:
        seen["GB"] = {kind: round(peak, 2) for kind, peak in peaks.items()}
        estimate = sum(read_json(estimate_file(name, setting)).values())
        for kind, peak in peaks.items():
            findings.figure(Figure(f"Peak memory, {kind}", "--dry_run's estimate", [peak], [estimate], "GB"))
        if not setting.gpus:
            raise Skipped("the estimate is for a GPU")
        # Not what is reserved: the allocator keeps what it has freed for as long as the GPU has room.
        require(peaks["allocated"] <= estimate, f"The estimate is only {estimate:.1f} GB.")
