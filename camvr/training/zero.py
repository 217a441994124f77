"""Starts DeepSpeed, and finds in its configuration what it would only find after the model has loaded."""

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

from transformers import TrainingArguments

from camvr.errors import InputError
from camvr.files import read_json
from camvr.processes import free_port

BUCKET_KEYS = ("reduce_bucket_size", "stage3_prefetch_bucket_size", "stage3_param_persistence_threshold")

_OFFLOADS = ("offload_optimizer", "offload_param")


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
        "train_batch_size": batch * accumulation * processes,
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
    if unfilled := next((path for path in _automatic(config) if path not in filled), None):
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
        port = str(free_port())
        os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT=port)
    import deepspeed

    # DeepSpeed's own calls, which every rank would report over and over.
    warnings.filterwarnings("ignore", r"`torch\.distributed\.\w+` is deprecated", FutureWarning)
    if on_cpu:
        # An optional speed-up, which needs a C++ compiler and over a minute to build. There is no public switch.
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
        deepspeed.init_distributed("gloo", timeout=timedelta(seconds=timeout))


def _automatic(config: dict[str, Any]) -> Iterator[str]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from (f"{key}.{path}" for path in _automatic(value))
        elif value == "auto":
            yield key


def validate(config: dict[str, Any]) -> None:
    """With DeepSpeed's own rules. It would apply them while the backbone loads, and seem to blame that."""
    from deepspeed.runtime.zero.config import get_zero_config

    try:
        get_zero_config(deepcopy(config))
    except (ValueError, AssertionError) as error:
        causes = [f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in getattr(error, "errors", list)()]
        raise InputError(f"DeepSpeed refuses zero_optimization ({'; '.join(causes) or error}). Mend it.") from error
