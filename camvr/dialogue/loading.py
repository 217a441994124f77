"""Opens what a command's `--model` names: a checkpoint or a plain backbone."""

from pathlib import Path

import torch

from camvr.backbones import tiny
from camvr.dialogue.checkpoint import CONFIG_FILE
from camvr.dialogue.config import CamvrConfig
from camvr.dialogue.model import CamvrModel
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath
from camvr.plumbing.hub import find_file


def _is_checkpoint(name: str) -> bool:
    if name.startswith(tiny.PREFIX):
        return False
    if (folder := Path(name).expanduser()).is_dir() and not (folder / "config.json").exists():
        return True  # no backbone, so it was meant as one, and from_pretrained says what it lacks
    try:
        return find_file(name, CONFIG_FILE) is not None
    except InputError:
        return False  # offline, a cached backbone looks like this too; loading it tells which


def load_model(
    name: str,
    *,
    backbone: str | None = None,
    dtype: str = "auto",
    device_map: str | None = "auto",
    memory: bool = False,
) -> CamvrModel:
    """A plain backbone gets the full text history, or with `memory`, the memory that ships. It uses a GPU if it can."""
    if backbone or _is_checkpoint(name):
        return CamvrModel.from_pretrained(name, backbone=backbone, dtype=dtype, device_map=_on_gpu(device_map))
    if memory:  # with no focus, whose maps would be an untrained one's
        return CamvrModel.from_backbone(name, CamvrConfig(use_focus=False), dtype=dtype, device_map=_on_gpu(device_map))
    return load_plain(name, dtype=dtype, device_map=device_map)


def load_plain(name: StrPath, *, dtype: str = "auto", device_map: str | None = "auto") -> CamvrModel:
    stock = CamvrConfig(use_memory=False, use_focus=False, history_window=None)
    return CamvrModel.from_backbone(name, stock, dtype=dtype, device_map=_on_gpu(device_map))


def _on_gpu(device_map: str | None) -> str | None:
    return device_map if torch.cuda.is_available() else None


def load_for_talking(
    name: str, *, backbone: str | None = None, dtype: str = "auto", memory: bool = False
) -> CamvrModel:
    """With LoRA merged where it can be, which makes each token quicker."""
    model = load_model(name, backbone=backbone, dtype=dtype, memory=memory)
    if memory and not model.config.use_memory:
        raise InputError(f"{name}: was trained without a memory, and --memory adds one only to a plain backbone.")
    if not model.backbone.is_4bit:
        model.merge_lora()
    return model
