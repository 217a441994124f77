"""Builds the model that a recipe trains: which weights move, and in what precision."""

from dataclasses import replace
from typing import Any

import torch
from torch import nn
from transformers import TrainingArguments

from camvr.backbones.loading import resolve_dtype
from camvr.dialogue import lora
from camvr.dialogue.checkpoint import Checkpoint
from camvr.dialogue.model import CamvrModel
from camvr.errors import InputError
from camvr.training.base_recipe import BaseRecipe
from camvr.training.labels import check_template
from camvr.training.recipe import Recipe
from camvr.training.zero import ZeroPlan

_MIXED = {"bf16": torch.bfloat16, "fp16": torch.float16, "no": torch.float32}


def backbone_dtype(
    recipe: BaseRecipe, arguments: TrainingArguments, zero: ZeroPlan | None, on_gpu: bool
) -> torch.dtype:
    computed = _MIXED[arguments.mixed_precision]
    if zero and recipe.dtype != "auto" and resolve_dtype(recipe.dtype, on_gpu) != computed:
        raise InputError(f"Under DeepSpeed, bf16 and fp16 set the precision, here {computed}. Remove dtype.")
    if zero or (recipe.dtype == "auto" and computed != torch.float32):
        return computed
    return resolve_dtype(recipe.dtype, on_gpu)


def load_model(recipe: Recipe, dtype: torch.dtype, device_map: str | None) -> CamvrModel:
    """With LoRA, and with the backbone still frozen. `init_from` is checked here, and its weights come later."""
    loading: dict[str, Any] = {"dtype": dtype, "device_map": device_map, "load_in_4bit": recipe.load_in_4bit}
    if recipe.attn_implementation:
        loading["attn_implementation"] = recipe.attn_implementation
    start = Checkpoint.open(recipe.init_from) if recipe.init_from else None
    if start and start.backbone_name == recipe.backbone:
        loading["revision"] = start.backbone_revision
    settings = replace(recipe.model, memory_from=None) if start else recipe.model
    model = CamvrModel.from_backbone(recipe.backbone, settings, seed=torch.initial_seed(), **loading)  # the run's seed
    model.config.memory_from = recipe.model.memory_from
    model.backbone.max_length = min(model.backbone.max_length, recipe.max_length or model.backbone.max_length)
    check_template(model.backbone)
    if start and (config := start.lora_config()):
        config.lora_dropout = recipe.lora_dropout
        lora.attach(model.backbone, config)
    elif recipe.lora_rank:
        model.add_lora(recipe.lora_rank, recipe.lora_alpha, recipe.lora_dropout, recipe.lora_targets)
    if start:
        start.require_encoders(model.encoders if device_map != "meta" else None)
        start.require_fit(model.backbone, model.adapter)
    return model


def ready_to_train(model: CamvrModel, recipe: Recipe, zero: ZeroPlan | None) -> None:
    dtype = model.backbone.model.dtype
    model.unfreeze(*recipe.parts)
    if recipe.memory_learning_rate == 0 and model.adapter and model.adapter.vcmu:
        model.adapter.vcmu.requires_grad_(False)
    cast_for_training(model, dtype, zero)


def cast_for_training(model: nn.Module, loaded: torch.dtype, zero: ZeroPlan | None) -> None:
    """DeepSpeed wants one precision, and keeps float32 copies. Without it, what trains is float32 itself: a step of
    1e-5 would be lost in bfloat16."""
    dtype = loaded if zero else torch.float32
    for weight in model.parameters():
        is_cast = weight.requires_grad or (zero and weight.is_floating_point())
        if is_cast and weight.dtype != dtype:
            weight.data = weight.data.to(dtype)
