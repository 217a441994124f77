"""A training recipe: one flat YAML mapping of camvr's settings, `CamvrConfig`'s and `TrainingArguments`'."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, get_type_hints

import torch
import yaml
from transformers import Trainer, TrainingArguments, get_scheduler
from transformers.integrations import get_reporting_integration_callbacks

from camvr.dialogue.config import CamvrConfig
from camvr.errors import InputError, first_line
from camvr.files import StrPath, read_text
from camvr.settings import coerce, coerce_fields, reject_unknown, require_at_least

_DEFAULTS: dict[str, Any] = {"remove_unused_columns": False, "dataloader_pin_memory": False, "disable_tqdm": False}
# Trainer would fail on these half-way, or ignore them. Each is listed with the value that leaves it off.
_UNSUPPORTED = {
    "activation_checkpointing": False,
    "deepspeed": None,
    "eval_on_start": False,
    "eval_strategy": "no",
    "fsdp": None,
    "gradient_checkpointing": False,
    "label_smoothing_factor": 0,
    "load_best_model_at_end": False,
    "neftune_noise_alpha": None,
    "push_to_hub": False,
    "remove_unused_columns": False,
}


class OneDeviceArguments(TrainingArguments):
    @property
    def n_gpu(self) -> int:
        # With more, Trainer would use DataParallel, which cannot split a batch of dialogues.
        return min(1, super().n_gpu)


@dataclass(kw_only=True)
class Recipe:
    """docs/training.md describes each setting."""

    backbone: str
    train_data: str
    output_dir: str
    dtype: str = "auto"
    lora_rank: int = 0
    lora_alpha: int = 16
    lora_dropout: float = 0.0
    memory_warmup_steps: int = 100
    memory_warmup_learning_rate: float = 3e-3
    module_learning_rate: float = 1e-4
    independent_turn_share: float = 1.0
    cache_features: bool = True
    feature_cache: str | None = None
    model: CamvrConfig = field(default_factory=CamvrConfig)
    trainer: dict[str, Any] = field(default_factory=dict)  # for TrainingArguments

    def __post_init__(self) -> None:
        coerce_fields(self)
        require_at_least(self, lora_rank=0, lora_alpha=1, memory_warmup_steps=0)
        require_at_least(self, memory_warmup_learning_rate=0, module_learning_rate=0)
        for key in ("independent_turn_share", "lora_dropout"):
            if not 0 <= getattr(self, key) <= 1:
                raise InputError(f"{key} must be from 0 to 1, not {getattr(self, key)}.")
        if not (self.model.use_memory or self.model.use_focus or self.lora_rank):
            raise InputError("there is nothing to train. Turn on use_memory or use_focus, or set lora_rank.")
        for key, off in _UNSUPPORTED.items():
            if self.trainer.get(key) and self.trainer[key] != off:
                raise InputError(f"{key} is not supported by this version of camvr. Remove it.")

    @classmethod
    def from_values(cls, values: Mapping[str, Any], where: object) -> "Recipe":
        """Sort a flat mapping's keys among the three owners."""
        reject_unknown(values, _known_keys(), where)
        if missing := [key for key in ("backbone", "train_data", "output_dir") if values.get(key) is None]:
            raise InputError(f"{where}: {missing[0]} is not set. Add it, or pass --{missing[0]}.")
        own, hints = _keys(cls), get_type_hints(TrainingArguments, localns={"ParallelismConfig": Any})
        model = {key: value for key, value in values.items() if key in _keys(CamvrConfig)}
        try:
            rest = {key: coerce(key, value, hints[key]) for key, value in values.items() if key not in own | {*model}}
            return cls(**{key: values[key] for key in own & {*values}}, model=CamvrConfig(**model), trainer=rest)
        except InputError as error:
            raise InputError(f"{where}: {error}") from error

    @classmethod
    def load(cls, path: StrPath, overrides: Mapping[str, Any] | None = None) -> "Recipe":
        """Read a YAML recipe. `overrides` win over it, and may be text, as flags are."""
        values = _read_yaml(Path(path))
        reject_unknown(values, _known_keys(), path)
        reject_unknown(overrides or {}, _known_keys(), "The command line")
        return cls.from_values({**values, **(overrides or {})}, f"{path} with its flags" if overrides else path)

    def training_arguments(self) -> TrainingArguments:
        if int(os.environ.get("WORLD_SIZE", "1")) > 1:
            raise InputError("This version of camvr trains in one process. Start it without a distributed launcher.")
        try:
            arguments = OneDeviceArguments(output_dir=self.output_dir, **_DEFAULTS | self.trainer)
            _try_out(arguments)
        except (ValueError, TypeError, ImportError, RuntimeError) as error:
            raise InputError(f"The training arguments cannot be used: {first_line(error)}") from error
        require_at_least(arguments, per_device_train_batch_size=1, gradient_accumulation_steps=1, learning_rate=0)
        if arguments.max_steps == 0 or (arguments.max_steps < 0 and arguments.num_train_epochs <= 0):
            raise InputError("There would be no training steps. Set max_steps or num_train_epochs above 0.")
        return arguments

    def loading_arguments(self, device: torch.device) -> dict[str, Any]:
        return {"dtype": self.dtype, "device_map": None if device.type == "cpu" else str(device)}


def _try_out(arguments: TrainingArguments) -> None:
    """Trainer would only meet a bad optimizer, schedule or logger after the encoding and the warm-up."""
    Trainer.get_optimizer_cls_and_kwargs(arguments)
    schedule: Any = arguments.lr_scheduler_kwargs
    get_scheduler(arguments.lr_scheduler_type, torch.optim.SGD([torch.zeros(1)]), 1, 10, schedule)
    for logger in get_reporting_integration_callbacks(arguments.report_to):
        logger()


def _keys(kind: Any) -> set[str]:
    return {item.name for item in fields(kind) if item.init} - {"model", "trainer"}


def _known_keys() -> set[str]:
    return _keys(Recipe) | _keys(CamvrConfig) | _keys(TrainingArguments)


def _read_yaml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        tree = yaml.compose(text, yaml.SafeLoader)
        values = yaml.safe_load(text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f":{mark.line + 1}" if mark else ""
        raise InputError(f"{path}{line}: is not valid YAML ({getattr(error, 'problem', error)}).") from error
    if tree is None or not isinstance(values, dict):
        raise InputError(f"{path}: a recipe must be lines of `key: value`.")
    seen = set()
    for key, value in tree.value:
        if key.value in seen:
            raise InputError(f"{path}:{key.start_mark.line + 1}: the key '{key.value}' appears twice. Keep one.")
        seen.add(key.value)
        # YAML would turn `save_strategy: no` into False. Left as text, it is read by the field's own type.
        if isinstance(values.get(key.value), bool) and value.value.lower() == "no":
            values[key.value] = "no"
    return values
