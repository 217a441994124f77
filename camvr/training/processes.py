"""The few things that the processes of one run do together. With one process, each is trivial."""

import os
import socket
import warnings
from datetime import timedelta
from importlib.util import find_spec
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from camvr.errors import InputError

Item = TypeVar("Item")


def rank() -> int:
    return int(os.environ.get("RANK", "0"))


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def leave_launcher() -> None:
    """Go on as a lone process, so that no library waits for the others."""
    for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "ACCELERATE_USE_DEEPSPEED"):
        os.environ.pop(name, None)


def wait_for_all() -> None:
    if count() > 1:
        distributed.barrier()


def from_all(item: Item) -> list[Item]:
    """Every process's item, in order of rank."""
    items: list[Any] = [item] * count()
    if count() > 1:
        distributed.all_gather_object(items, item)
    return items


def total(values: Any, device: torch.device) -> Tensor:
    """The sum of a number, or of a list of them, over the processes."""
    summed = torch.tensor(values, device=device)
    if count() > 1:
        distributed.all_reduce(summed)
    return summed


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
