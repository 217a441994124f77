"""Safetensors files that appear whole, and whose faults get a plain message."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from camvr.errors import InputError, first_line
from camvr.files import staged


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


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and the metadata."""
    try:
        with safe_open(path, framework="pt") as file:
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, file.metadata() or {}
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: is missing or is not a whole safetensors file ({first_line(error)}).") from error
