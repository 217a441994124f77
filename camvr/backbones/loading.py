"""Finds a pretrained model, and loads it as the right family in the right precision."""

from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError
from safetensors import SafetensorError
from transformers import AutoModelForImageTextToText, AutoProcessor

from camvr.backbones.base import Backbone
from camvr.backbones.smolvlm import SmolVLM
from camvr.errors import InputError, first_line
from camvr.files import StrPath, read_json

FAMILIES = (SmolVLM,)

_HUB_ARGUMENTS = ("cache_dir", "force_download", "local_files_only", "token")
_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def hub_arguments(loading: dict[str, Any]) -> dict[str, Any]:
    """The loading arguments that concern downloads."""
    return {key: loading[key] for key in _HUB_ARGUMENTS if key in loading}


def find_file(name: StrPath, filename: str, revision: str | None = None, **hub: Any) -> Path | None:
    """`filename` in a folder or a Hub repository. None if the model is there and the file is not."""
    if (folder := Path(name).expanduser()).is_dir():
        return folder / filename if (folder / filename).is_file() else None
    if folder.exists() or folder.is_absolute() or str(name).startswith("."):
        raise InputError(f"{name}: there is no such folder. A model is a folder or a Hub id.")
    try:
        return Path(hf_hub_download(str(name), filename, revision=revision, **hub))
    except RemoteEntryNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name}: is not a folder, and cannot be downloaded from the Hugging Face Hub ({first_line(error)}). "
            "Check the name, the connection and, for a gated model, `hf auth login`."
        ) from error


def resolve_dtype(dtype: str | torch.dtype, on_gpu: bool) -> torch.dtype:
    """For "auto", bfloat16 where the hardware has it: a CPU without it runs it several times slower than float32."""
    if isinstance(dtype, torch.dtype):
        return dtype
    if dtype == "auto":
        native = torch.cuda.is_bf16_supported(False) if on_gpu else torch.cpu.get_capabilities().get("avx512_bf16")
        return torch.bfloat16 if native else torch.float32
    if dtype not in _DTYPES:
        raise InputError(f"dtype must be auto, {', '.join(_DTYPES)}, not {dtype!r}.")
    return _DTYPES[dtype]


def load_backbone(
    name: StrPath, *, dtype: str | torch.dtype = "auto", revision: str | None = None, **loading: Any
) -> Backbone:
    """Load a folder or a Hub id. `loading` takes the arguments of transformers' `from_pretrained`."""
    hub = hub_arguments(loading)
    dtype = loading.pop("torch_dtype", dtype)  # its older name
    loading.pop("trust_remote_code", None)  # no supported family needs any
    config_file = find_file(name, "config.json", revision, **hub)
    if config_file is None:
        raise InputError(f"{name}: has no config.json, so it is not a backbone. Name a plain transformers model.")
    model_type = read_json(config_file).get("model_type")
    family = next((family for family in FAMILIES if model_type in family.model_types), None)
    if family is None:
        supported = ", ".join(f"{family.__name__} ({', '.join(family.model_types)})" for family in FAMILIES)
        raise InputError(f"{name}: its model_type, {model_type!r}, is not supported. camvr supports {supported}.")
    if Path(name).expanduser().is_dir():
        source, revision = str(config_file.parent.resolve()), None
    else:
        source, revision = str(name), config_file.parent.name  # the Hub's cache names a snapshot by its commit
    on_gpu = torch.cuda.is_available() and str(loading.get("device_map") or "cpu") != "cpu"
    precision = resolve_dtype(dtype, on_gpu)
    try:
        processor = AutoProcessor.from_pretrained(source, revision=revision, trust_remote_code=False, **hub)
        loaded: Any = AutoModelForImageTextToText.from_pretrained(
            source, revision=revision, dtype=precision, output_loading_info=True, trust_remote_code=False, **loading
        )
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(f"{name}: cannot be loaded ({first_line(error)}). Check that its files are whole.") from error
    except TypeError as error:
        raise InputError(f"A loading argument is not one of transformers' ({first_line(error)}).") from error
    model, outcome = loaded
    if missing := sorted(outcome["missing_keys"]):
        raise InputError(f"{name}: lacks {len(missing)} of its weights, such as {missing[0]}. Fetch it again.")
    return family(model, processor, name=source, revision=revision)
