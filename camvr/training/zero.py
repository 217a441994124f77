"""Reads a DeepSpeed configuration, and finds now what DeepSpeed would only find after the model has loaded."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformers import TrainingArguments

from camvr.errors import InputError
from camvr.files import read_json


@dataclass(frozen=True)
class ZeroPlan:
    stage: int
    offloads_optimizer: bool
    offloads_weights: bool

    @classmethod
    def of(cls, config: dict[str, Any]) -> "ZeroPlan":
        zero = config.get("zero_optimization", {})
        offloads = (zero.get(key, {}).get("device", "none") != "none" for key in ("offload_optimizer", "offload_param"))
        return cls(zero.get("stage", 0), *offloads)


def read_config(given: str | dict[str, Any], values: dict[str, Any], processes: int) -> dict[str, Any]:
    """The configuration, made to agree with the training arguments' `values`."""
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
    batch, accumulation, clipping, bf16, fp16 = (
        values.get(key, getattr(TrainingArguments, key))
        for key in ("per_device_train_batch_size", "gradient_accumulation_steps", "max_grad_norm", "bf16", "fp16")
    )
    agreed = {
        "train_micro_batch_size_per_gpu": batch,
        "gradient_accumulation_steps": accumulation,
        "train_batch_size": batch * accumulation * processes,
        "gradient_clipping": clipping,
        "bf16.enabled": bf16,
        "fp16.enabled": fp16,
    }
    for path, value in agreed.items():
        block, _, key = path.rpartition(".")
        holder = config.setdefault(block, {}) if block else config
        if not isinstance(holder, dict) or holder.setdefault(key, "auto") not in ("auto", value):
            raise InputError(f'{where}: {path} disagrees with the recipe, which makes it {value}. Set it to "auto".')
    return config
