"""The settings that a run takes over from the checkpoint that it starts from."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from camvr.dialogue import lora
from camvr.dialogue.checkpoint import Checkpoint
from camvr.errors import InputError

# No weight depends on these. The encoders may have moved, and their digests are compared when they load.
_FREE = (
    *("recall_tokens", "recall_pictures", "memory_from", "text_encoder", "picture_encoder"),
    *("focus_gate", "focus_again", "again_tokens", "keep_tokens"),
)


def _fixed(checkpoint: Checkpoint) -> dict[str, Any]:
    """What its weights were trained under, as a recipe's keys."""
    if checkpoint.is_stored:
        raise InputError(
            f"init_from, {checkpoint.folder}, is a checkpoint of camvr 0.1.0, whose modules no longer train. Start "
            "from its backbone. To keep what its LoRA learned, run `camvr export`, and give the export as backbone."
        )
    fixed = {key: value for key, value in asdict(checkpoint.config).items() if key not in _FREE}
    fixed |= {"load_in_4bit": checkpoint.load_in_4bit}
    if config := checkpoint.lora_config():
        return fixed | {"lora_rank": config.r, "lora_alpha": config.lora_alpha, "lora_targets": lora.targets_of(config)}
    return fixed


def inherited(checkpoint: Checkpoint) -> dict[str, Any]:
    """The values of the keys that a recipe leaves out."""
    config = checkpoint.lora_config()
    changeable = {"backbone": checkpoint.backbone_name, "unfreeze": checkpoint.unfrozen}
    changeable |= {key: getattr(checkpoint.config, key) for key in _FREE}
    return _fixed(checkpoint) | changeable | ({"lora_dropout": config.lora_dropout} if config else {})


def require_agreement(name: str, checkpoint: Checkpoint, settings: Mapping[str, Any]) -> None:
    """A run may train more than its checkpoint did, and its backbone may have moved. Nothing else may differ."""
    trains_decoder = "decoder" in (*checkpoint.unfrozen, *settings["unfreeze"])
    if trains_decoder and (checkpoint.has_lora or ("decoder" in checkpoint.unfrozen and settings["lora_rank"])):
        raise InputError(
            f"init_from, {name}, has {'LoRA' if checkpoint.has_lora else 'an unfrozen decoder'}, and a decoder trains "
            "either whole or through LoRA. To change the way, run `camvr export` on it, and go on from the export."
        )
    needed = {key: value for key, value in _fixed(checkpoint).items() if settings[key] != value}
    if bool(settings["recall_tokens"]) != bool(checkpoint.config.recall_tokens):
        needed["recall_tokens"] = checkpoint.config.recall_tokens
    if not {*checkpoint.unfrozen} <= {*settings["unfreeze"]}:
        needed["unfreeze"] = checkpoint.unfrozen
    # An export is its own backbone, whatever a recipe names.
    if checkpoint.holds_backbone and Path(settings["backbone"]).resolve() != Path(name).resolve():
        needed["backbone"] = name
    if needed:
        faults = "; ".join(f"{key} is {_flag(settings[key])}, not {_flag(value)}" for key, value in needed.items())
        flags = " ".join(f"--{key} {_flag(value)}" for key, value in needed.items())
        raise InputError(f"the settings contradict init_from, {name}: {faults}. Leave them out, or pass: {flags}")


def _flag(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(value) or "none"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
