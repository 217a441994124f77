"""A training recipe: one flat YAML mapping of camvr's settings, `CamvrConfig`'s and `TrainingArguments`'."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, get_type_hints

from transformers import AttentionInterface, TrainingArguments

from camvr.backbones.parts import part_names
from camvr.dialogue.config import CamvrConfig
from camvr.errors import InputError, did_you_mean, located
from camvr.files import StrPath
from camvr.settings import coerce, coerce_fields, is_unset, reject_unknown, require_at_least
from camvr.training.sources import parse_sources
from camvr.yaml_file import read_yaml

# Trainer would fail on these half-way, or ignore them.
_UNSUPPORTED = (
    "auto_find_batch_size",
    "fsdp",
    "label_smoothing_factor",
    "neftune_noise_alpha",
    "parallelism_config",
    "push_to_hub",
    "remove_unused_columns",
    "save_on_each_node",
    "use_liger_kernel",
)


@dataclass(kw_only=True)
class Recipe:
    """docs/training.md describes each setting."""

    backbone: str
    train_data: str | list[Any]
    output_dir: str
    val_data: str | None = None
    images: str | None = None
    val_images: str | None = None
    fetch_urls: bool = False
    skip_bad: bool = False
    dtype: str = "auto"
    attn_implementation: str | None = None
    load_in_4bit: bool = False
    unfreeze: tuple[str, ...] | list[str] | None = ()
    lora_rank: int = 0
    lora_alpha: int = 16
    lora_dropout: float = 0.0
    lora_targets: Literal["attention", "all"] = "attention"
    memory_warmup_steps: int = 100
    memory_warmup_learning_rate: float = 3e-3
    module_learning_rate: float = 1e-4
    pretrained_learning_rate: float | None = None
    global_batch_size: int | None = None
    independent_turn_share: float = 1.0
    bptt_turns: int | None = None
    max_length: int | None = None
    random_crop: bool = False
    cache_features: bool = True
    feature_cache: str | None = None
    model: CamvrConfig = field(default_factory=CamvrConfig)
    trainer: dict[str, Any] = field(default_factory=dict)  # for TrainingArguments

    def __post_init__(self) -> None:
        coerce_fields(self)
        self.unfreeze = part_names(self.unfreeze or ())
        parse_sources(self.train_data)
        require_at_least(self, lora_rank=0, lora_alpha=1, memory_warmup_steps=0, global_batch_size=1)
        require_at_least(self, memory_warmup_learning_rate=0, module_learning_rate=0, pretrained_learning_rate=0)
        require_at_least(self, bptt_turns=2, max_length=1)
        for key in ("independent_turn_share", "lora_dropout"):
            if not 0 <= getattr(self, key) <= 1:
                raise InputError(f"{key} must be from 0 to 1, not {getattr(self, key)}.")
        if not (self.model.use_memory or self.model.use_focus or self.lora_rank or self.unfreeze):
            raise InputError(
                "there is nothing to train. Turn on use_memory or use_focus, or set lora_rank or unfreeze."
            )
        if "decoder" in self.unfreeze and (self.lora_rank or self.load_in_4bit):
            raise InputError(
                "an unfrozen decoder takes neither lora_rank nor load_in_4bit. Choose one way to train it."
            )
        if refused := next((key for key in _UNSUPPORTED if self.trainer.get(key)), None):
            raise InputError(f"{refused} is not supported by camvr. Remove it.")
        attentions = ["eager", *AttentionInterface().valid_keys()]
        if (attention := self.attn_implementation) and attention not in attentions:
            raise InputError(f"attn_implementation {attention!r} is unknown.{did_you_mean(attention, attentions)}")
        if self.trainer.get("train_sampling_strategy", "random") not in ("random", "sequential"):
            raise InputError("train_sampling_strategy must be random or sequential.")

    @property
    def parts(self) -> tuple[str, ...]:
        """Those of the backbone that train."""
        return tuple(self.unfreeze or ())

    @classmethod
    def from_values(cls, values: Mapping[str, Any], where: object) -> "Recipe":
        """Sort a flat mapping's keys among the three owners."""
        reject_unknown(values, _known_keys(), where)
        if missing := [key for key in ("backbone", "train_data", "output_dir") if values.get(key) is None]:
            raise InputError(f"{where}: {missing[0]} is not set. Add it, or pass --{missing[0]}.")
        own, hints = _keys(cls), get_type_hints(TrainingArguments, localns={"ParallelismConfig": Any})
        every_hint = hints | get_type_hints(cls)
        values = {key: None if is_unset(value, every_hint.get(key)) else value for key, value in values.items()}
        model = {key: value for key, value in values.items() if key in _keys(CamvrConfig)}
        with located(where):
            rest = {key: coerce(key, value, hints[key]) for key, value in values.items() if key not in own | {*model}}
            return cls(**{key: values[key] for key in own & {*values}}, model=CamvrConfig(**model), trainer=rest)

    @classmethod
    def load(cls, path: StrPath, overrides: Mapping[str, Any] | None = None) -> "Recipe":
        """Read a YAML recipe. `overrides` win over it, and may be text, as flags are."""
        values = read_yaml(Path(path))
        reject_unknown(values, _known_keys(), path)
        reject_unknown(overrides or {}, _known_keys(), "The command line")
        return cls.from_values({**values, **(overrides or {})}, f"{path} with its flags" if overrides else path)


def _keys(kind: Any) -> set[str]:
    return {item.name for item in fields(kind) if item.init} - {"model", "trainer"}


def _known_keys() -> set[str]:
    return _keys(Recipe) | _keys(CamvrConfig) | _keys(TrainingArguments)
