"""Identifies a model by its weights, and by the settings that give a state its meaning."""

import hashlib

from torch import Tensor, nn

from camvr.backbones import Backbone
from camvr.backbones.parts import parameters_of, weights_digest
from camvr.dialogue import lora
from camvr.dialogue.adapter import Adapter


def _telling_weights(adapter: nn.Module | None) -> dict[str, Tensor]:
    """Until they train, all but the memory's are random, and another torch or processor may draw them otherwise."""
    if isinstance(adapter, Adapter) and not adapter.outward.weight.any():
        return adapter.vcmu.state_dict() if adapter.vcmu else {}
    return adapter.state_dict() if adapter else {}


def digest(settings: tuple[object, ...], backbone: Backbone, adapter: nn.Module | None) -> str:
    """Stored states carry this value, so what goes into it must not change between releases."""
    hashed = hashlib.sha256(f"{backbone.digest} {settings}".encode())
    weights = _telling_weights(adapter) | lora.get_weights(backbone)
    for name in sorted(weights):
        hashed.update(weights[name].float().cpu().numpy().tobytes())
    if backbone.unfrozen:
        hashed.update(weights_digest(backbone.model, parameters_of(backbone, backbone.unfrozen)).encode())
    return hashed.hexdigest()[:16]


def stamp(settings: tuple[object, ...], backbone: Backbone, adapter: nn.Module | None) -> object:
    """Quick enough for every turn, and changes whenever the digest may have."""
    tensors, modules = list(adapter.buffers()) if adapter else [], [backbone, adapter]
    for module in modules:  # not `parameters()`, which spends ten times as long on their names
        if module is not None:
            modules += module._modules.values()
            tensors += [weight for weight in module._parameters.values() if weight is not None]
    # A tensor's version counts its in-place changes. One made under inference_mode has none.
    versions = [tensor._version for tensor in tensors if not tensor.is_inference()]
    return settings, backbone.device, backbone.model.dtype, versions
