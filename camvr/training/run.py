"""One training run: check everything, encode the images, warm up the memory, then fine-tune."""

import logging
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

from transformers import TrainingArguments, set_seed

from camvr.data import Dialogue, load_dialogues
from camvr.dialogue.checkpoint import CONFIG_FILE, RUN_FILE, Checkpoint
from camvr.dialogue.lengths import check_lengths
from camvr.dialogue.model import CamvrModel
from camvr.errors import InputError
from camvr.files import check_resumable, file_digest, read_json, write_json
from camvr.training.collator import DialogueCollator
from camvr.training.recipe import Recipe
from camvr.training.trainer import CamvrTrainer
from camvr.training.warmup import warm_up

FORMAT_VERSION = 1
WARMUP_FOLDER = "warmup"

# These may change when a run is resumed.
_INCIDENTAL = {"output_dir", "train_data", "resume_from_checkpoint", "cache_features", "feature_cache", "hub_token"}

logger = logging.getLogger(__name__)


def _identity(recipe: Recipe) -> dict[str, Any]:
    values = asdict(recipe)
    values |= values.pop("model") | values.pop("trainer")
    kept = {key: value for key, value in values.items() if key not in _INCIDENTAL}
    return {"format_version": FORMAT_VERSION, "data_digest": file_digest(Path(recipe.train_data)), **kept}


def _is_whole(checkpoint: Path) -> bool:
    try:
        read_json(checkpoint / "trainer_state.json")  # Trainer writes it last
    except InputError:
        return False
    return True


def _resume_point(arguments: TrainingArguments, out: Path) -> str | None:
    """The checkpoint that the user named, or else the newest whole one."""
    named = arguments.resume_from_checkpoint
    if named and named.lower() != "true":
        if not _is_whole(Path(named)):
            raise InputError(f"{named}: is not a whole training checkpoint. Name one of a run's checkpoint-N folders.")
        return named
    steps = {int(path.name[11:]): path for path in out.glob("checkpoint-*") if path.name[11:].isdecimal()}
    return next((str(steps[step]) for step in sorted(steps, reverse=True) if _is_whole(steps[step])), None)


def _read_training_data(path: str) -> list[Dialogue]:
    dialogues = load_dialogues(path)
    for dialogue in dialogues:
        if not any(turn.answers for turn in dialogue.turns):
            raise InputError(
                f"{path}: dialogue '{dialogue.id}' has no 'answers' to learn from. Add them, or remove it."
            )
    return dialogues


def _warm_up_once(model: CamvrModel, dialogues: list[Dialogue], recipe: Recipe, seed: int) -> None:
    folder = Path(recipe.output_dir) / WARMUP_FOLDER
    if (folder / CONFIG_FILE).is_file():
        Checkpoint.open(folder).restore(model.backbone, model.adapter)
        return
    steps, rate = recipe.memory_warmup_steps, recipe.memory_warmup_learning_rate
    warm_up(model, dialogues, steps=steps, learning_rate=rate, seed=seed)
    model.save_pretrained(folder)


def train(recipe: Recipe) -> CamvrModel:
    """Leave a checkpoint in `output_dir`. The same recipe again resumes a run that was stopped."""
    out = Path(recipe.output_dir)
    if (out / CONFIG_FILE).exists():
        raise InputError(f"{out}: already holds a trained model. Choose another output_dir, or delete it.")
    arguments = recipe.training_arguments()
    dialogues = _read_training_data(recipe.train_data)
    identity = _identity(recipe)
    check_resumable(out / RUN_FILE, identity, "output_dir")
    resume = _resume_point(arguments, out)

    set_seed(arguments.seed)
    model = CamvrModel.from_backbone(recipe.backbone, recipe.model, **recipe.loading_arguments(arguments.device))
    check_lengths(model, dialogues, window=recipe.model.history_window)
    if recipe.lora_rank:
        model.add_lora(recipe.lora_rank, recipe.lora_alpha, recipe.lora_dropout)
    write_json(out / RUN_FILE, identity)

    if recipe.cache_features:
        images = (path for dialogue in dialogues for path in dialogue.image_paths())
        model.features.cache(Path(recipe.feature_cache or out / "features"), images)
    if resume:
        logger.info("Resuming from %s", resume)
    elif recipe.model.use_memory and recipe.memory_warmup_steps:
        _warm_up_once(model, dialogues, recipe, arguments.seed)

    collator = DialogueCollator(recipe.independent_turn_share, arguments.seed)
    picks = [is_picked for dialogue in dialogues for is_picked in collator.supervised(dialogue)]
    logger.info("Fine-tuning on %d dialogues; %d of their %d turns are decoded", len(dialogues), sum(picks), len(picks))
    trainer = CamvrTrainer(
        model,
        module_learning_rate=recipe.module_learning_rate,
        args=arguments,
        train_dataset=dialogues,
        data_collator=collator,
    )
    with redirect_stdout(sys.stderr):  # Trainer prints its logs
        trainer.train(resume_from_checkpoint=resume)
    trainer.save_state()
    trainer.save_model()
    return model.eval()
