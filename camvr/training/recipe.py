"""The recipe for fine-tuning a dialogue model, with its data files and what it takes from a checkpoint."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self

from transformers import AttentionInterface

from camvr.backbones.parts import part_names
from camvr.data import Dialogue, MtifSettings, build_mtif, check_dialogues
from camvr.data.formats.dialogues import has_boxes
from camvr.dialogue import lora
from camvr.dialogue.checkpoint import Checkpoint
from camvr.dialogue.config import CamvrConfig
from camvr.plumbing import processes
from camvr.plumbing.errors import InputError, did_you_mean
from camvr.plumbing.files import scratch_folder
from camvr.plumbing.settings import coerce_fields, from_mapping, is_unset, require_at_least
from camvr.plumbing.yaml_file import parse_yaml
from camvr.training.base_recipe import BaseRecipe, require_best_metric
from camvr.training.launch import ZeroPlan

TINY_DATA = "tiny:mtif"

# No weight of `init_from` depends on these. The encoders may have moved, and their digests are compared as they load.
_FREE_TO_CHANGE = (
    *("recall_tokens", "recall_pictures", "memory_from", "text_encoder", "picture_encoder"),
    *("focus_gate", "focus_again", "again_tokens", "keep_tokens"),
)
# For these, "none" is a value, and does not ask for that of `init_from`.
_MAY_BE_NONE = ("history_window", "max_image_tokens", "unfreeze", "picture_encoder", "focus_again")


@dataclass(frozen=True)
class DataSource:
    path: str
    weight: float | None = None  # its share of each epoch, relative to the others'
    random_crop: bool | None = None  # None is the recipe's
    images: str | None = None  # likewise
    independent_turn_share: float | None = None  # likewise

    def __post_init__(self) -> None:
        coerce_fields(self)
        if self.weight is not None and not 0 < self.weight < float("inf"):
            raise InputError(f"weight must be above 0, not {self.weight}.")
        if not 0 <= (self.independent_turn_share or 0) <= 1:
            raise InputError(f"independent_turn_share must be from 0 to 1, not {self.independent_turn_share}.")


def parse_sources(train_data: Any) -> list[DataSource]:
    """From a path, or from a list of paths and mappings, which a flag spells as `[a.jsonl, b.jsonl]`."""
    if isinstance(train_data, str) and train_data.startswith("[") and train_data.endswith("]"):
        train_data = parse_yaml(train_data, "train_data")
    items = train_data if isinstance(train_data, list) else [train_data]
    entries = [item if isinstance(item, Mapping) else {"path": item} for item in items]
    if not entries or not all(entry.get("path") for entry in entries):
        raise InputError("train_data must be a path, or a list whose every item has a path.")
    sources = [from_mapping(DataSource, entry, f"train_data, item {n}") for n, entry in enumerate(entries, start=1)]
    if len({source.weight is None for source in sources}) > 1:
        raise InputError("train_data: give every item a weight, or none. A weight is a share of each epoch.")
    return sources


@cache
def _tiny_mtif() -> Path:
    build_mtif(
        folder := scratch_folder(),
        MtifSettings(dialogues=20, val_dialogues=3, test_dialogues=1, train_scenes=4, suite="basic"),
    )
    return folder


def locate(path: str, split: str) -> Path:
    return _tiny_mtif() / f"{split}.jsonl" if path == TINY_DATA else Path(path)


def read_answered(path: Path, *, together: bool, skip_bad: bool, **reading: Any) -> tuple[list[Dialogue], int]:
    """A file's dialogues, and how many were skipped.

    With `together`, the processes share the decoding of its images, and all come to the same result.
    """
    if together:
        reading |= {"image_share": processes.share(), "gather": processes.from_all}
    result = check_dialogues(path, **reading)
    dialogues = result.accept(skip_bad=skip_bad)
    for dialogue in dialogues:
        if not any(turn.answers or has_boxes(turn) for turn in dialogue.turns):
            raise InputError(
                f"{path}: dialogue '{dialogue.id}' has no 'answers' to learn from. Add them, or remove it."
            )
    return dialogues, len(result.skipped)


def _fixed_settings(checkpoint: Checkpoint) -> dict[str, Any]:
    """What its weights were trained under, as a recipe's keys."""
    if checkpoint.is_stored:
        raise InputError(
            f"init_from, {checkpoint.folder}, is a checkpoint of camvr 0.1.0, whose modules no longer train. Start "
            "from its backbone. To keep what its LoRA learned, run `camvr export`, and give the export as backbone."
        )
    fixed = {key: value for key, value in asdict(checkpoint.config).items() if key not in _FREE_TO_CHANGE}
    fixed |= {"load_in_4bit": checkpoint.load_in_4bit}
    if config := checkpoint.lora_config():
        return fixed | {"lora_rank": config.r, "lora_alpha": config.lora_alpha, "lora_targets": lora.targets_of(config)}
    return fixed


def inherited_settings(checkpoint: Checkpoint) -> dict[str, Any]:
    """What a run takes over from the checkpoint that it starts from, for the keys that its recipe leaves out."""
    config = checkpoint.lora_config()
    changeable = {"backbone": checkpoint.backbone_name, "unfreeze": checkpoint.unfrozen}
    changeable |= {key: getattr(checkpoint.config, key) for key in _FREE_TO_CHANGE}
    return _fixed_settings(checkpoint) | changeable | ({"lora_dropout": config.lora_dropout} if config else {})


def require_agreement(name: str, checkpoint: Checkpoint, settings: Mapping[str, Any]) -> None:
    """A run may train more than its checkpoint did, and its backbone may have moved. Nothing else may differ."""
    trains_decoder = "decoder" in (*checkpoint.unfrozen, *settings["unfreeze"])
    if trains_decoder and (checkpoint.has_lora or ("decoder" in checkpoint.unfrozen and settings["lora_rank"])):
        raise InputError(
            f"init_from, {name}, has {'LoRA' if checkpoint.has_lora else 'an unfrozen decoder'}, and a decoder trains "
            "either whole or through LoRA. To change the way, run `camvr export` on it, and go on from the export."
        )
    needed = {key: value for key, value in _fixed_settings(checkpoint).items() if settings[key] != value}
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
    focus_teacher_share: float | None = None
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
        for key in ("independent_turn_share", "teacher_share", "focus_teacher_share", "lora_dropout"):
            if not 0 <= (getattr(self, key) or 0) <= 1:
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
            own = inherited_settings(Checkpoint.open(str(name)))
            unset = {key for key in own.keys() - _MAY_BE_NONE if str(values.get(key)).lower() in ("none", "null")}
            values = own | {key: value for key, value in values.items() if key not in unset}
        return super().from_values(values, where)

    @property
    def focus_share(self) -> float:
        """A checkpoint's focus may have learned from boxes, and the decoder's attention would make it less exact."""
        usual = 0 if self.init_from else self.teacher_share
        return usual if self.focus_teacher_share is None else self.focus_teacher_share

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
