"""Makes transformers' TrainingArguments from a recipe, and starts DeepSpeed, under whichever launcher."""

import os
import warnings
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from datetime import timedelta
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from transformers import Trainer, TrainingArguments, get_scheduler
from transformers.integrations import get_reporting_integration_callbacks

from camvr.plumbing import processes
from camvr.plumbing.errors import InputError, first_line
from camvr.plumbing.files import read_json
from camvr.plumbing.settings import require_at_least
from camvr.training.base_recipe import CHECKPOINTING, BaseRecipe

BUCKET_KEYS = ("reduce_bucket_size", "stage3_prefetch_bucket_size", "stage3_param_persistence_threshold")

_OFFLOADS = ("offload_optimizer", "offload_param")
_TRAINER_DEFAULTS: dict[str, Any] = {
    "remove_unused_columns": False,
    "dataloader_pin_memory": False,
    "disable_tqdm": False,
}


@dataclass(frozen=True)
class ZeroPlan:
    stage: int
    offloads_optimizer: bool
    offloads_weights: bool

    @classmethod
    def of(cls, config: dict[str, Any]) -> "ZeroPlan":
        zero = config.get("zero_optimization", {})
        optimizer, weights = ((zero.get(key) or {}).get("device", "none") != "none" for key in _OFFLOADS)
        stage = zero.get("stage", 0)
        return cls(stage, optimizer and stage > 0, weights and stage == 3)


def read_deepspeed_config(given: str | dict[str, Any], values: dict[str, Any], process_count: int) -> dict[str, Any]:
    """Made to agree with the training arguments' `values`. DeepSpeed would find a fault only after the model loads."""
    config, where = (deepcopy(given), "deepspeed") if isinstance(given, dict) else (read_json(Path(given)), given)
    for block in ("optimizer", "scheduler"):
        if block in config:
            raise InputError(
                f"{where}: has a block '{block}', which would replace camvr's separate learning rates. "
                "Remove it, and set optim or lr_scheduler_type in the recipe."
            )
    zero = config.get("zero_optimization", {})
    if not isinstance(zero, dict) or zero.get("stage", 0) not in range(4):
        raise InputError(f"{where}: zero_optimization must be an object whose stage is 0, 1, 2 or 3.")
    if not zero and (typo := next(iter(get_close_matches("zero_optimization", config, cutoff=0.85)), None)):
        raise InputError(f"{where}: '{typo}' is empty or misspelt. Give zero_optimization a stage, or remove it.")
    for holder, keys in ((zero, _OFFLOADS), (config, ("bf16", "fp16"))):
        for key in keys:
            if holder.get(key) is None:
                holder.pop(key, None)
            elif not isinstance(holder[key], dict):
                raise InputError(f"{where}: {key} must be an object, as in recipes/deepspeed/zero3_offload.json.")
    batch, accumulation, clipping, bf16, fp16 = (
        values.get(key, getattr(TrainingArguments, key))
        for key in ("per_device_train_batch_size", "gradient_accumulation_steps", "max_grad_norm", "bf16", "fp16")
    )
    agreed = {
        "train_micro_batch_size_per_gpu": batch,
        "gradient_accumulation_steps": accumulation,
        "train_batch_size": batch * accumulation * process_count,
        "gradient_clipping": clipping,
        "bf16.enabled": bf16,
        "fp16.enabled": fp16,
    }
    for path, value in agreed.items():
        block, _, key = path.rpartition(".")
        holder = config.setdefault(block, {}) if block else config
        if holder.setdefault(key, "auto") not in ("auto", value):
            raise InputError(f'{where}: {path} disagrees with the recipe, which makes it {value}. Set it to "auto".')
    filled = {*agreed, *(f"zero_optimization.{key}" for key in BUCKET_KEYS)}
    if unfilled := next((path for path in _auto_keys(config) if path not in filled), None):
        raise InputError(f'{where}: {unfilled} is "auto", which nothing fills in. Give it a value, or remove it.')
    return config


def size_buckets(config: dict[str, Any], width: int) -> None:
    """transformers' values for "auto", which it would look for in a config that camvr's models do not have."""
    zero = config.get("zero_optimization", {})
    sizes = zip(BUCKET_KEYS, (width**2, int(0.9 * width**2), 10 * width), strict=True)
    zero.update({key: size for key, size in sizes if zero.get(key) == "auto"})


def start_deepspeed(*, on_cpu: bool, timeout: int) -> None:
    """Join the other processes. It must come before TrainingArguments, which on a CPU would count only one."""
    if find_spec("deepspeed") is None:
        raise InputError("The recipe uses DeepSpeed, which is not installed. Run `pip install deepspeed`.")
    if on_cpu:
        os.environ["DS_ACCELERATOR"] = "cpu"
    if "RANK" not in os.environ:  # started without a launcher, DeepSpeed would look for MPI
        port = str(processes.free_port())
        os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT=port)
    import deepspeed

    # DeepSpeed's own calls, which every rank would report over and over.
    warnings.filterwarnings("ignore", r"`torch\.distributed\.\w+` is deprecated", FutureWarning)
    if on_cpu:
        # An optional speed-up, which needs a C++ compiler and over a minute to build. There is no public switch.
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
        deepspeed.init_distributed("gloo", timeout=timedelta(seconds=timeout))


def _auto_keys(config: dict[str, Any]) -> Iterator[str]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from (f"{key}.{path}" for path in _auto_keys(value))
        elif value == "auto":
            yield key


def validate_deepspeed(config: dict[str, Any]) -> None:
    """With DeepSpeed's own rules. It would apply them while the backbone loads, and seem to blame that."""
    from deepspeed.runtime.zero.config import get_zero_config

    try:
        get_zero_config(deepcopy(config))
    except (ValueError, AssertionError) as error:
        causes = [f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in getattr(error, "errors", list)()]
        raise InputError(f"DeepSpeed refuses zero_optimization ({'; '.join(causes) or error}). Mend it.") from error


class OneDeviceArguments(TrainingArguments):
    @property
    def n_gpu(self) -> int:
        # With more, Trainer would use DataParallel, which cannot split a batch of dialogues.
        return min(1, super().n_gpu)


def resolve_values(recipe: BaseRecipe, process_count: int) -> dict[str, Any]:
    """The arguments as plain values, with all that follows from the recipe and the number of processes."""
    values: dict[str, Any] = {**_TRAINER_DEFAULTS, "output_dir": recipe.output_dir, **recipe.trainer}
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
        values["deepspeed"] = read_deepspeed_config(values["deepspeed"], values, process_count)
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
        start_deepspeed(on_cpu=values.get("use_cpu", False), timeout=timeout)
        validate_deepspeed(values.get("deepspeed") or {})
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


def zero_plan(arguments: TrainingArguments) -> ZeroPlan | None:
    """None without DeepSpeed. `accelerate launch` may have supplied the configuration."""
    plugin = arguments.deepspeed_plugin
    return ZeroPlan.of(plugin.deepspeed_config) if plugin else None


def _try_out(arguments: TrainingArguments) -> None:
    """Trainer would only meet a bad optimizer, schedule or logger after the encoding."""
    Trainer.get_optimizer_cls_and_kwargs(arguments)
    schedule: Any = arguments.lr_scheduler_kwargs
    get_scheduler(arguments.lr_scheduler_type, torch.optim.SGD([torch.zeros(1)]), 1, 10, schedule)
    for logger in get_reporting_integration_callbacks(arguments.report_to):
        logger()
