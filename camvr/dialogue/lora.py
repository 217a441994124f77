"""LoRA on the backbone's decoder, stored as a standard PEFT folder."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from accelerate.utils import has_offloaded_params
from peft import LoraConfig, get_peft_model_state_dict, inject_adapter_in_model, set_peft_model_state_dict
from peft.functional import cast_adapter_dtype
from peft.tuners.lora import LoraLayer
from torch import Tensor

from camvr.backbones import Backbone
from camvr.backbones.placement import device_of
from camvr.plumbing.errors import InputError, first_line
from camvr.plumbing.files import read_json

CONFIG_FILE = "adapter_config.json"
WEIGHTS_FILE = "adapter_model.safetensors"

_TARGETS = {"attention": "q|k|v|o", "all": "q|k|v|o|gate|up|down"}
_NAME = "default"
_PREFIX = "base_model.model."  # where a PeftModel keeps the model that it wraps


def target_pattern(backbone: Backbone, targets: str) -> str:
    """A regular expression over module names."""
    if targets not in _TARGETS:
        raise InputError(f"LoRA's targets must be {' or '.join(_TARGETS)}, not {targets!r}.")
    return rf"{re.escape(backbone.decoder_name)}\..*\.({_TARGETS[targets]})_proj"


def targets_of(config: LoraConfig) -> str:
    return "all" if _TARGETS["all"] in str(config.target_modules) else "attention"


def get_config(backbone: Backbone) -> LoraConfig | None:
    return getattr(backbone.model, "peft_config", {}).get(_NAME)


def read_config(folder: Path) -> LoraConfig:
    read_json(folder / CONFIG_FILE)  # or peft would take a missing file for a Hub id
    try:
        config = LoraConfig.from_pretrained(str(folder))
    except (TypeError, ValueError) as error:
        raise InputError(f"{folder / CONFIG_FILE}: is not a LoRA configuration ({first_line(error)}).") from error
    assert isinstance(config, LoraConfig)
    return config


def _layers(backbone: Backbone) -> Iterator[LoraLayer]:
    modules = backbone.model.get_submodule(backbone.decoder_name).modules() if get_config(backbone) else ()
    return (module for module in modules if isinstance(module, LoraLayer))


def attach(backbone: Backbone, config: LoraConfig) -> None:
    if get_config(backbone) is not None:
        raise InputError("This model already has LoRA.")
    config.inference_mode = False
    config.base_model_name_or_path, config.revision = backbone.name, backbone.revision
    inject_adapter_in_model(config, backbone.model, _NAME)
    for layer in _layers(backbone):
        if has_offloaded_params(layer.base_layer):  # peft put it beside the weights, on the meta device
            for half in (layer.lora_A, layer.lora_B):
                half.to_empty(device=device_of(layer.base_layer))
            layer.reset_lora_parameters(_NAME, True)
    cast_adapter_dtype(backbone.model, _NAME)  # float32, whatever the backbone's precision
    backbone.train(backbone.training)


def parameters(backbone: Backbone) -> list[Tensor]:
    return [weight for name, weight in backbone.model.named_parameters() if ".lora_" in name]


@contextmanager
def disabled(backbone: Backbone) -> Iterator[None]:
    layers, frozen = list(_layers(backbone)), [weight for weight in parameters(backbone) if not weight.requires_grad]
    for layer in layers:
        layer.enable_adapters(False)
    try:
        yield
    finally:
        for layer in layers:
            layer.enable_adapters(True)
        for weight in frozen:  # peft has just thawed them all
            weight.requires_grad_(False)


def fold(backbone: Backbone) -> None:
    """Add LoRA to the weights that it adapts. Its own weights stay, unused, so that it can still be saved.

    An offloaded layer goes on using them: its sum would have to stay in the memory that it was moved out of.
    """
    for layer in _layers(backbone):
        if not layer.merged and not has_offloaded_params(layer.base_layer):
            layer.merge(safe_merge=True)


def is_folded(backbone: Backbone) -> bool:
    return any(layer.merged for layer in _layers(backbone))


def merge(backbone: Backbone) -> None:
    """Fold LoRA into the weights that it adapts, and leave a plain model. None of it may be offloaded."""
    if get_config(backbone) is None:
        return
    fold(backbone)
    for name, layer in list(backbone.model.named_modules()):
        if isinstance(layer, LoraLayer):
            backbone.model.set_submodule(name, layer.get_base_layer())
    del backbone.model.peft_config


def get_weights(backbone: Backbone) -> dict[str, Tensor]:
    if get_config(backbone) is None:
        return {}
    weights = get_peft_model_state_dict(backbone.model, save_embedding_layers=False)
    return {_PREFIX + name: weight for name, weight in weights.items()}


def set_weights(backbone: Backbone, weights: dict[str, Tensor]) -> None:
    set_peft_model_state_dict(backbone.model, {name.removeprefix(_PREFIX): weight for name, weight in weights.items()})
