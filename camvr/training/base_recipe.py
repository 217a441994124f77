"""What every recipe is: one flat YAML mapping of its own settings, a model's and `TrainingArguments`'."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any, Self, get_type_hints

from transformers import TrainingArguments

from camvr.plumbing.errors import InputError, located
from camvr.plumbing.files import StrPath
from camvr.plumbing.settings import coerce, coerce_fields, is_unset, reject_unknown, require_at_least
from camvr.plumbing.yaml_file import read_yaml

# What the installed transformers calls it. Since its renaming, the older name raises a warning.
CHECKPOINTING = (
    "activation" if hasattr(TrainingArguments, "activation_checkpointing") else "gradient"
) + "_checkpointing"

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
class BaseRecipe:
    """A subclass adds `model`, whose annotation is the class of the model's config."""

    output_dir: str
    val_data: str | None = None
    images: str | None = None
    val_images: str | None = None
    dtype: str = "auto"
    module_learning_rate: float = 1e-4
    global_batch_size: int | None = None
    feature_cache: str | None = None
    trainer: dict[str, Any] = field(default_factory=dict)  # for TrainingArguments

    def __post_init__(self) -> None:
        coerce_fields(self)
        require_at_least(self, module_learning_rate=0, global_batch_size=1)
        if refused := next((key for key in _UNSUPPORTED if self.trainer.get(key)), None):
            raise InputError(f"{refused} is not supported by camvr. Remove it.")
        if self.trainer.get("train_sampling_strategy", "random") not in ("random", "sequential"):
            raise InputError("train_sampling_strategy must be random or sequential.")

    def settle(self, values: dict[str, Any]) -> None:
        """Add to the training arguments' `values` what this kind of run implies, and refuse what it cannot do."""
        raise NotImplementedError

    @classmethod
    def from_values(cls, values: Mapping[str, Any], where: object) -> Self:
        """Sort a flat mapping's keys among the three owners."""
        reject_unknown(values, cls._known_keys(), where)
        first, *others = (item.name for item in fields(cls) if item.default is item.default_factory is MISSING)
        if missing := [key for key in (*others, first) if values.get(key) is None]:
            raise InputError(f"{where}: {missing[0]} is not set. Add it, or pass --{missing[0]}.")
        own, hints = _keys(cls), get_type_hints(TrainingArguments, localns={"ParallelismConfig": Any})
        every_hint = hints | get_type_hints(cls)
        values = {key: None if is_unset(value, every_hint.get(key)) else value for key, value in values.items()}
        model = {key: value for key, value in values.items() if key in _keys(every_hint["model"])}
        with located(where):
            rest = {key: coerce(key, value, hints[key]) for key, value in values.items() if key not in own | {*model}}
            parts = {"model": every_hint["model"](**model), "trainer": rest}
            return cls(**{key: values[key] for key in own & {*values}} | parts)

    @classmethod
    def load(cls, path: StrPath, overrides: Mapping[str, Any] | None = None) -> Self:
        """Read a YAML recipe. `overrides` win over it, and may be text, as flags are."""
        values = read_yaml(Path(path))
        reject_unknown(values, cls._known_keys(), path)
        reject_unknown(overrides or {}, cls._known_keys(), "The command line")
        return cls.from_values({**values, **(overrides or {})}, f"{path} with its flags" if overrides else path)

    @classmethod
    def _known_keys(cls) -> set[str]:
        return _keys(cls) | _keys(get_type_hints(cls)["model"]) | _keys(TrainingArguments)


def require_best_metric(values: Mapping[str, Any], *known: str) -> None:
    best = values.get("metric_for_best_model") or known[0]
    if best.removeprefix("eval_") not in known:
        raise InputError(f"metric_for_best_model must be {' or '.join(known)}, not {best!r}.")


def _keys(kind: Any) -> set[str]:
    return {item.name for item in fields(kind) if item.init} - {"model", "trainer"}
