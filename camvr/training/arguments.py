"""Makes transformers' TrainingArguments from a recipe, for whichever launcher started this process."""

import os
from typing import Any

import torch
from transformers import Trainer, TrainingArguments, get_scheduler
from transformers.integrations import get_reporting_integration_callbacks

from camvr import processes
from camvr.errors import InputError, first_line
from camvr.settings import require_at_least
from camvr.training import zero
from camvr.training.base_recipe import CHECKPOINTING, BaseRecipe

_DEFAULTS: dict[str, Any] = {"remove_unused_columns": False, "dataloader_pin_memory": False, "disable_tqdm": False}


class OneDeviceArguments(TrainingArguments):
    @property
    def n_gpu(self) -> int:
        # With more, Trainer would use DataParallel, which cannot split a batch of dialogues.
        return min(1, super().n_gpu)


def resolve_values(recipe: BaseRecipe, process_count: int) -> dict[str, Any]:
    """The arguments as plain values, with all that follows from the recipe and the number of processes."""
    values: dict[str, Any] = {**_DEFAULTS, "output_dir": recipe.output_dir, **recipe.trainer}
    for ending in ("", "_kwargs"):
        if (key := f"gradient_checkpointing{ending}") in values:
            values.setdefault(CHECKPOINTING + ending, values.pop(key))
    batch = values.setdefault("per_device_train_batch_size", TrainingArguments.per_device_train_batch_size)
    values.setdefault("per_device_eval_batch_size", batch)
    if recipe.global_batch_size and batch > 0:
        steps, rest = divmod(recipe.global_batch_size, batch * process_count)
        if rest or values.setdefault("gradient_accumulation_steps", steps) != steps:
            raise InputError(
                f"global_batch_size, {recipe.global_batch_size}, must be per_device_train_batch_size ({batch}) times "
                f"the processes ({process_count}) times gradient_accumulation_steps, which is found for you if unset. "
                "Change one of them, or pass --global_batch_size none."
            )
    if values.get("deepspeed"):
        values["deepspeed"] = zero.read_config(values["deepspeed"], values, process_count)
    recipe.settle(values)
    return values


def training_arguments(recipe: BaseRecipe) -> TrainingArguments:
    """Also joins the other processes, and tells transformers whether to shard a model as it loads."""
    values = resolve_values(recipe, processes.count())
    uses_deepspeed = values.get("deepspeed") or os.environ.get("ACCELERATE_USE_DEEPSPEED", "").lower() == "true"
    needs_cuda = uses_deepspeed or processes.count() > 1
    if not (torch.cuda if needs_cuda else torch.accelerator).is_available():
        values["use_cpu"] = True
    if uses_deepspeed:
        timeout = values.get("ddp_timeout", TrainingArguments.ddp_timeout)
        zero.start_deepspeed(on_cpu=values.get("use_cpu", False), timeout=timeout)
        zero.validate(values.get("deepspeed") or {})
    return build_arguments(values)


def build_arguments(values: dict[str, Any]) -> TrainingArguments:
    try:
        arguments = OneDeviceArguments(**values)
        _try_out(arguments)
    except (ValueError, TypeError, ImportError, RuntimeError) as error:
        raise InputError(f"The training arguments cannot be used: {first_line(error)}") from error
    require_at_least(arguments, per_device_train_batch_size=1, per_device_eval_batch_size=1)
    require_at_least(arguments, gradient_accumulation_steps=1, learning_rate=0)
    if arguments.max_steps == 0 or (arguments.max_steps < 0 and arguments.num_train_epochs <= 0):
        raise InputError("There would be no training steps. Set max_steps or num_train_epochs above 0.")
    return arguments


def zero_plan(arguments: TrainingArguments) -> zero.ZeroPlan | None:
    """None without DeepSpeed. `accelerate launch` may have supplied the configuration."""
    plugin = arguments.deepspeed_plugin
    return zero.ZeroPlan.of(plugin.deepspeed_config) if plugin else None


def _try_out(arguments: TrainingArguments) -> None:
    """Trainer would only meet a bad optimizer, schedule or logger after the encoding."""
    Trainer.get_optimizer_cls_and_kwargs(arguments)
    schedule: Any = arguments.lr_scheduler_kwargs
    get_scheduler(arguments.lr_scheduler_type, torch.optim.SGD([torch.zeros(1)]), 1, 10, schedule)
    for logger in get_reporting_integration_callbacks(arguments.report_to):
        logger()
