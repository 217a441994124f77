"""The recipe for fine-tuning a dialogue model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from transformers import AttentionInterface

from camvr.backbones.parts import part_names
from camvr.dialogue.checkpoint import Checkpoint
from camvr.dialogue.config import CamvrConfig
from camvr.errors import InputError, did_you_mean
from camvr.settings import is_unset, require_at_least
from camvr.training.base_recipe import BaseRecipe, require_best_metric
from camvr.training.init_from import inherited, require_agreement
from camvr.training.sources import parse_sources
from camvr.training.zero import ZeroPlan

# For these, "none" is a value.
_MAY_BE_NONE = ("history_window", "max_image_tokens", "unfreeze", "picture_encoder", "focus_again")


@dataclass(kw_only=True)
class Recipe(BaseRecipe):
    """docs/training.md describes each setting."""

    backbone: str
    train_data: str | list[Any]
    init_from: str | None = None
    fetch_urls: bool = False
    skip_bad: bool = False
    attn_implementation: str | None = None
    load_in_4bit: bool = False
    unfreeze: tuple[str, ...] | list[str] | None = ()
    lora_rank: int = 0
    lora_alpha: int = 16
    lora_dropout: float = 0.0
    lora_targets: Literal["attention", "all"] = "attention"
    teacher_share: float = 0.25
    answer_loss: bool = True
    pretrained_learning_rate: float | None = None
    memory_learning_rate: float | None = None
    independent_turn_share: float = 1.0
    bptt_turns: int | None = None
    max_length: int | None = None
    random_crop: bool = False
    cache_features: bool = True
    save_dtype: Literal["bfloat16", "float16"] | None = None
    model: CamvrConfig = field(default_factory=CamvrConfig)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.unfreeze = part_names(self.unfreeze or ())
        parse_sources(self.train_data)
        if self.init_from:
            require_agreement(self.init_from, Checkpoint.open(self.init_from), vars(self) | vars(self.model))
        require_at_least(self, lora_rank=0, lora_alpha=1, pretrained_learning_rate=0, memory_learning_rate=0)
        require_at_least(self, bptt_turns=2, max_length=1)
        for key in ("independent_turn_share", "teacher_share", "lora_dropout"):
            if not 0 <= getattr(self, key) <= 1:
                raise InputError(f"{key} must be from 0 to 1, not {getattr(self, key)}.")
        if not (self.model.use_memory or self.model.use_focus or self.lora_rank or self.unfreeze):
            raise InputError(
                "there is nothing to train. Turn on use_memory or use_focus, or set lora_rank or unfreeze."
            )
        is_memory_alone = not (self.model.use_focus or self.lora_rank or self.unfreeze)
        if not self.answer_loss and not (self.model.recalls_sources and is_memory_alone):
            raise InputError(
                "without answer_loss the decoder does not run, so only a memory that recalls text can train. "
                "Set use_focus to false, and remove lora_rank and unfreeze."
            )
        if not self.answer_loss and self.memory_learning_rate == 0:
            raise InputError("without answer_loss only the memory trains, so memory_learning_rate must be above 0.")
        if "decoder" in self.unfreeze and (self.lora_rank or self.load_in_4bit):
            raise InputError(
                "an unfrozen decoder takes neither lora_rank nor load_in_4bit. Choose one way to train it."
            )
        attentions = ["eager", *AttentionInterface().valid_keys()]
        if (attention := self.attn_implementation) and attention not in attentions:
            raise InputError(f"attn_implementation {attention!r} is unknown.{did_you_mean(attention, attentions)}")

    @classmethod
    def from_values(cls, values: Mapping[str, Any], where: object) -> Self:
        name = values.get("init_from")
        if name and not is_unset(name, str | None):
            own = inherited(Checkpoint.open(str(name)))
            unset = {key for key in own.keys() - _MAY_BE_NONE if str(values.get(key)).lower() in ("none", "null")}
            values = own | {key: value for key, value in values.items() if key not in unset}
        return super().from_values(values, where)

    @property
    def parts(self) -> tuple[str, ...]:
        """Those of the backbone that train."""
        return tuple(self.unfreeze or ())

    def settle(self, values: dict[str, Any]) -> None:
        values.setdefault("ddp_find_unused_parameters", "vision" in self.parts)  # LLaVA skips CLIP's last layer
        if self.val_data:
            values.setdefault("eval_strategy", "steps" if values.get("eval_steps") else "epoch")
        elif values.get("eval_strategy", "no") != "no" or values.get("eval_on_start"):
            raise InputError("Validation needs val_data. Set it, or remove eval_strategy and eval_on_start.")
        require_best_metric(values, "loss", "exact_match")
        if self.load_in_4bit and ZeroPlan.of(values.get("deepspeed") or {}).stage == 3:
            raise InputError("ZeRO-3 cannot split 4-bit weights. Use zero2.json with load_in_4bit.")
