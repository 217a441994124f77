"""Finds a pretrained model, and loads it as the right family in the right precision."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import BitsAndBytesConfig

from camvr.backbones import tiny
from camvr.backbones.base import Backbone
from camvr.backbones.llava import Llava
from camvr.backbones.qwen2_vl import Qwen2VL, Qwen3VL
from camvr.backbones.qwen_vl import QwenVL
from camvr.backbones.smolvlm import SmolVLM
from camvr.plumbing.errors import InputError, UnsupportedBackbone, first_line
from camvr.plumbing.files import StrPath, read_json
from camvr.plumbing.hub import Source, find_file, hub_arguments

FAMILIES: tuple[type[Backbone], ...] = (Llava, QwenVL, Qwen2VL, Qwen3VL, SmolVLM)

_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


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


def open_source(name: StrPath, revision: str | None = None, **hub: Any) -> Source:
    """Read a backbone's config.json, and pin its location."""
    if str(name).startswith(tiny.PREFIX):
        folder = tiny.folder(str(name))
        return Source(str(name), str(folder), None, read_json(folder / "config.json"), hub)
    config_file = find_file(name, "config.json", revision, **hub)
    if config_file is None:
        raise InputError(f"{name}: has no config.json, so it is not a backbone. Name a plain transformers model.")
    if Path(name).expanduser().is_dir():
        location, commit = str(config_file.parent.resolve()), None
    else:
        location, commit = str(name), config_file.parent.name  # the Hub's cache names a snapshot by its commit
    return Source(location, location, commit, read_json(config_file), hub)


def _family(source: Source) -> type[Backbone]:
    model_type = source.config.get("model_type")
    if model_type == "llava_llama" or (model_type == "llava" and "mm_vision_tower" in source.config):
        raise InputError(
            f"{source.name}: is in the format of LLaVA's original code, which transformers does not read. "
            "Use its llava-hf copy, such as llava-hf/llava-1.5-13b-hf."
        )
    if family := next((family for family in FAMILIES if model_type in family.model_types), None):
        return family
    supported = "; ".join(f"{family.title} ({', '.join(family.model_types)})" for family in FAMILIES)
    raise UnsupportedBackbone(
        f"{source.name}: its model_type, {model_type!r}, is not supported. camvr supports {supported}."
    )


def _four_bit(family: type[Backbone], dtype: torch.dtype) -> BitsAndBytesConfig:
    """QLoRA's NF4, on the decoder's layers alone."""
    if find_spec("bitsandbytes") is None:
        raise InputError("load_in_4bit needs bitsandbytes. Run `pip install bitsandbytes`.")
    return BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=True,
        bnb_4bit_compute_dtype=dtype,
        llm_int8_skip_modules=[family.encoder_name, *family.projector_names, "lm_head"],
    )


@contextmanager
def loading_errors(name: StrPath) -> Iterator[None]:
    """Turn what transformers raises about a user's model into one message."""
    try:
        yield
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"Loading {name} this way needs a package that is missing: {first_line(error)}") from error
    except (OSError, ValueError, KeyError, SafetensorError) as error:
        raise InputError(f"{name}: cannot be loaded ({first_line(error)}). Check that its files are whole.") from error
    except TypeError as error:
        raise InputError(f"A loading argument is not one of transformers' ({first_line(error)}).") from error


def require_whole(name: StrPath, missing: Collection[str]) -> None:
    if missing:
        raise InputError(f"{name}: lacks {len(missing)} of its weights, such as {min(missing)}. Fetch it again.")


def load_backbone(
    name: StrPath,
    *,
    dtype: str | torch.dtype = "auto",
    revision: str | None = None,
    load_in_4bit: bool = False,
    **loading: Any,
) -> Backbone:
    """Load a folder or a Hub id. `loading` takes the arguments of transformers' `from_pretrained`.

    With `device_map="meta"`, no weights are read or downloaded.
    """
    dtype = loading.pop("torch_dtype", dtype)  # its older name
    loading.pop("trust_remote_code", None)  # no supported family needs any
    source = open_source(name, revision, **hub_arguments(loading))
    family, device_map = _family(source), str(loading.get("device_map") or "cpu")
    precision = resolve_dtype(dtype, on_gpu=torch.cuda.is_available() and device_map != "cpu")
    if load_in_4bit:
        loading["quantization_config"] = _four_bit(family, precision)
    with loading_errors(name):
        processor = family.load_processor(source)
        if device_map == "meta":
            with torch.device("meta"):
                model, missing = family.build_model(source, precision), []
        else:
            model, outcome = family.load_model(source, dtype=precision, **loading)
            missing = outcome["missing_keys"]
    require_whole(name, missing)
    for layer in model.modules():
        # On some CPUs, bitsandbytes repacks a layer at its first inference, into a form that cannot train or merge.
        if hasattr(layer, "support_avx512bf16_for_cpu"):
            layer.support_avx512bf16_for_cpu = False
    return family(model, processor, source)
