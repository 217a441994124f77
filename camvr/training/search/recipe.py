"""The recipe for training a search head, and its dialogues, split so that no picture is in both parts."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

from camvr.data.formats.search import SearchDialogue, read_search_dialogues, search_digest
from camvr.data.scenes import build_scenes
from camvr.encoders import DEFAULT_ENCODER
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import scratch_folder
from camvr.plumbing.settings import require_at_least
from camvr.retrieval.maqiu import MaqiuConfig
from camvr.training.base_recipe import CHECKPOINTING, BaseRecipe, require_best_metric

TINY_DATA = "tiny:scenes"


@dataclass(kw_only=True)
class SearchRecipe(BaseRecipe):
    """docs/search-training.md describes each setting."""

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


@dataclass(frozen=True)
class Sample:
    rounds: tuple[str, ...]
    target: int  # the row of its picture


@dataclass(frozen=True)
class SearchCorpus:
    training: list[Sample]
    validation: list[Sample]
    pictures: list[Path]  # those of training, then those of validation

    @classmethod
    def read(cls, recipe: SearchRecipe) -> "SearchCorpus":
        training = read_search_dialogues(_locate(recipe.train_data, "train"), recipe.images)
        if recipe.val_data:
            validation = read_search_dialogues(_locate(recipe.val_data, "val"), recipe.val_images or recipe.images)
            if shared := _files(training) & _files(validation):
                raise InputError(
                    f"{recipe.val_data}: {len(shared):,} of its pictures are also trained on, such as {min(shared)}. "
                    "Give other dialogues, or remove val_data to have some set aside."
                )
        else:
            training, validation = _set_aside(training, recipe.val_share)
        if len({one.image for one in training}) < 2:
            raise InputError(f"{recipe.train_data}: training needs two pictures or more, besides those to validate on.")
        if all(len(one.rounds) == 1 for one in validation):
            raise InputError("No validation dialogue has a round after its description, so none can be scored.")
        rows = {path: row for row, path in enumerate(dict.fromkeys(one.image for one in [*training, *validation]))}
        splits = ([Sample(one.rounds, rows[one.image]) for one in split] for split in (training, validation))
        return cls(next(splits), next(splits), list(rows))

    @property
    def training_pictures(self) -> int:
        return self.validation[0].target

    def digest(self) -> str:
        samples = [(one.rounds, one.target) for one in (*self.training, *self.validation)]
        return search_digest((samples, len(self.training)), self.pictures)


def _files(dialogues: list[SearchDialogue]) -> set[Path]:
    return {path.resolve() for path in {one.image for one in dialogues}}


def _set_aside(dialogues: list[SearchDialogue], share: float) -> tuple[list[SearchDialogue], list[SearchDialogue]]:
    """The same split for every seed, so that runs can be compared."""
    pictures = [*dict.fromkeys(one.image for one in dialogues)]
    aside = set(Random(0).sample(pictures, max(1, round(share * len(pictures)))))
    return [one for one in dialogues if one.image not in aside], [one for one in dialogues if one.image in aside]


@cache
def _tiny_scenes() -> Path:
    build_scenes(folder := scratch_folder(), train=8, val=3, test=1, train_dialogues=2)
    return folder


def _locate(path: str, split: str) -> Path:
    return _tiny_scenes() / f"{split}.json" if path == TINY_DATA else Path(path)
