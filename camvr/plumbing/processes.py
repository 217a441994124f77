"""The few things that the processes of one run do together. With one process, each is trivial."""

import os
import socket
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

Item = TypeVar("Item")


def rank() -> int:
    return int(os.environ.get("RANK", "0"))


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def local_rank() -> int:
    return max(0, int(os.environ.get("LOCAL_RANK", "0")))


def share() -> slice:
    """This process's part of a list that all of them have."""
    return slice(rank(), None, count())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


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


def concatenated(own: Tensor) -> Tensor:
    """Every process's tensor of this shape, joined in order of rank. Gradients reach only this process's part."""
    parts = [torch.empty_like(own) for _ in range(count())]
    if count() > 1:
        distributed.all_gather(parts, own.detach().contiguous())
    parts[rank()] = own
    return torch.cat(parts)


def join_on_cpu() -> None:
    """For work in which the processes only ever wait for each other, for however long the slowest takes."""
    if count() > 1 and not distributed.is_initialized():
        distributed.init_process_group("gloo", timeout=timedelta(days=7))
