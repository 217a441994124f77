"""The recipe for training a search head."""

from dataclasses import dataclass, field
from typing import Any

from camvr.backbones.encoders import DEFAULT_ENCODER
from camvr.errors import InputError
from camvr.retrieval.maqiu import MaqiuConfig
from camvr.settings import require_at_least
from camvr.training.base_recipe import CHECKPOINTING, BaseRecipe, require_best_metric


@dataclass(kw_only=True)
class SearchRecipe(BaseRecipe):
    """docs/maqiu.md describes each setting."""

    train_data: str
    encoder: str = DEFAULT_ENCODER
    val_share: float = 0.05
    train_text_encoder: bool = False
    temperature: float = 0.03
    gather_negatives: bool = True
    hard_negatives: int = 0
    module_weight_decay: float = 1e-4
    decay_per_epoch: float | None = None
    model: MaqiuConfig = field(default_factory=MaqiuConfig)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(self, hard_negatives=0, module_weight_decay=0, temperature=1e-4)
        if not 0 < self.val_share < 1:
            raise InputError(f"val_share must be above 0 and below 1, not {self.val_share}.")
        if self.decay_per_epoch is not None:
            if not 0 < self.decay_per_epoch <= 1:
                raise InputError(f"decay_per_epoch must be above 0 and at most 1, not {self.decay_per_epoch}.")
            if clash := next((key for key in ("lr_scheduler_type", "warmup_steps") if self.trainer.get(key)), None):
                raise InputError(f"decay_per_epoch is the whole schedule. Remove {clash}, or set it to none.")

    def settle(self, values: dict[str, Any]) -> None:
        if values.get(CHECKPOINTING):
            raise InputError("A search head has no activation checkpointing. Remove it, and lower the batch size.")
        values.setdefault("ddp_find_unused_parameters", False)
        # The best checkpoint can only be kept if each validation is saved.
        if steps := values.get("eval_steps") or values.get("save_steps"):
            values.setdefault("eval_steps", steps)
            values.setdefault("save_steps", steps)
        strategy = values.setdefault("eval_strategy", "steps" if steps else "epoch")
        saving = values.setdefault("save_strategy", strategy)
        values.setdefault("load_best_model_at_end", "no" not in (strategy, saving))
        values.setdefault("eval_on_start", strategy != "no")
        values.setdefault("metric_for_best_model", None if strategy == "no" else "mhr")
        values.setdefault("save_total_limit", 2)
        require_best_metric(values, "mhr", "recall", "loss")
