"""Starts DeepSpeed, and finds in its configuration what it would only find after the model has loaded."""

import os
import socket
import warnings
from copy import deepcopy
from dataclasses import dataclass
from datetime import timedelta
from importlib.util import find_spec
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


def start_deepspeed(*, on_cpu: bool, timeout: int) -> None:
    """Join the other processes. It must come before TrainingArguments, which on a CPU would count only one."""
    if find_spec("deepspeed") is None:
        raise InputError("The recipe uses DeepSpeed, which is not installed. Run `pip install deepspeed`.")
    if on_cpu:
        os.environ["DS_ACCELERATOR"] = "cpu"
    if "RANK" not in os.environ:  # started without a launcher, DeepSpeed would look for MPI
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = str(probe.getsockname()[1])
        os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT=port)
    import deepspeed

    # DeepSpeed's own calls, which every rank would report over and over.
    warnings.filterwarnings("ignore", r"`torch\.distributed\.\w+` is deprecated", FutureWarning)
    if on_cpu:
        # An optional speed-up, which needs a C++ compiler and over a minute to build. There is no public switch.
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
        deepspeed.init_distributed("gloo", timeout=timedelta(seconds=timeout))
