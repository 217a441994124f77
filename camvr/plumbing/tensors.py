"""Safetensors files that appear whole, and a model's mode."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from camvr.plumbing.errors import InputError, first_line
from camvr.plumbing.files import staged

Shape = tuple[int, ...]


def write_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    if path.is_dir():
        raise InputError(f"{path}: is a folder. Give the name of a file.")
    # Copies, since safetensors refuses tensors that share storage.
    copies = {
        name: tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        for name, tensor in tensors.items()
    }
    with staged(path) as scratch:
        # Not save_file, whose files only their owner can read.
        scratch.write_bytes(save(copies, {"format": "pt", **(metadata or {})}))


@contextmanager
def open_tensors(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, framework="pt") as file:
            yield file
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: is missing or is not a whole safetensors file ({first_line(error)}).") from error


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and the metadata."""
    with open_tensors(path) as file:
        return {name: file.get_tensor(name) for name in file.offset_keys()}, file.metadata() or {}


def require_same_weights(where: Path, found: Mapping[str, Tensor], expected: Mapping[str, Tensor]) -> None:
    require_same_shapes(where, *({name: tuple(each[name].shape) for name in each} for each in (found, expected)))


def require_same_shapes(where: Path, found: Mapping[str, Shape], expected: Mapping[str, Shape]) -> None:
    faults = {
        "missing": expected.keys() - found.keys(),
        "unknown": found.keys() - expected.keys(),
        "of another shape": {name for name in found.keys() & expected if found[name] != expected[name]},
    }
    for fault, names in faults.items():
        if names:
            raise InputError(
                f"{where}: does not fit its configuration: {len(names)} weights are {fault}, such as {min(names)}. "
                "Use the files that were saved together."
            )


@contextmanager
def inference(module: nn.Module) -> Iterator[None]:
    """No dropout and no gradients for a model that may be training, and afterwards the mode that it had."""
    was_training = module.training
    if was_training:
        module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        if was_training:
            module.train()
