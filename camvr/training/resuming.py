"""Decides whether an output folder may be used, and where in it a run continues."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from transformers import TrainingArguments
from transformers.trainer import SCHEDULER_NAME, TRAINER_STATE_NAME

from camvr.dialogue.checkpoint import CONFIG_FILE, Checkpoint
from camvr.plumbing.checkpoints import RUN_FILE
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import PICTURES_KEY, read_json
from camvr.plumbing.run_folder import RunFolder
from camvr.training.base_recipe import BaseRecipe
from camvr.training.corpus import Corpus
from camvr.training.launch import resolve_values
from camvr.training.recipe import Recipe

FORMAT_VERSION = 1
VALIDATION_KEY = "validation_digest"

# These may change when a run is resumed. The data and its pictures are recorded by their digests.
_INCIDENTAL = {
    *("output_dir", "train_data", "val_data", "resume_from_checkpoint", "cache_features", "feature_cache"),
    *("images", "val_images", "fetch_urls", "skip_bad", "save_dtype"),
    *("local_rank", "hub_token", "report_to", "run_name", "ddp_timeout", "save_total_limit"),
    *("activation_checkpointing", "gradient_checkpointing", "per_device_eval_batch_size"),
    *("save_steps", "logging_steps", "eval_steps", "dataloader_num_workers", "disable_tqdm"),
    *("per_device_train_batch_size", "gradient_accumulation_steps"),  # their product is recorded
}
# Until there is a checkpoint, the folder holds nothing on which these have a bearing.
_BEFORE_CHECKPOINT = {item.name for item in fields(TrainingArguments)} - {"seed"} | {
    *("processes", "global_batch_size", "bptt_turns", "max_length", "cropped_samples", "random_crop"),
    *("module_learning_rate", "pretrained_learning_rate", VALIDATION_KEY),
}


def run_folder(out: Path) -> RunFolder:
    return RunFolder(out, RUN_FILE, "output_dir")


def require_unfinished(out: Path, config_file: str = CONFIG_FILE) -> None:
    if (out / config_file).exists():
        raise InputError(f"{out}: already holds a trained model. Choose another output_dir, or delete it.")


def run_identity(recipe: Recipe, corpus: Corpus, processes: int) -> dict[str, Any]:
    data: dict[str, Any] = {
        "data_digest": [data.digest for data in corpus.training],
        PICTURES_KEY: "".join(data.pictures_digest for data in corpus.training),
        "data_weights": corpus.weights(),
        "cropped_samples": sum(sample.random_crop for sample in corpus.samples()),
    }
    if corpus.validation and recipe.trainer.get("load_best_model_at_end"):  # otherwise it has no say in the weights
        data[VALIDATION_KEY] = corpus.validation.digest + corpus.validation.pictures_digest
    return identity_of(recipe, Recipe(backbone="?", train_data="?", output_dir="?"), data, processes)


def identity_of(recipe: BaseRecipe, plain: BaseRecipe, data: dict[str, Any], processes: int) -> dict[str, Any]:
    """What must stay the same to resume. What `plain` has by default is left out, so a release can add settings."""
    values, defaults = asdict(recipe), asdict(plain)
    values |= values.pop("model") | values.pop("trainer")
    defaults |= defaults.pop("model")
    kept = {key: value for key, value in values.items() if key not in _INCIDENTAL and defaults.get(key) != value}
    sizes = resolve_values(recipe, processes)
    kept["global_batch_size"] = (
        sizes["per_device_train_batch_size"] * sizes.get("gradient_accumulation_steps", 1) * processes
    )
    return {"format_version": FORMAT_VERSION, "processes": processes, **data, **kept}


def _is_whole(checkpoint: Path) -> bool:
    try:
        read_json(checkpoint / TRAINER_STATE_NAME)  # Trainer writes it last
    except InputError:
        return False
    return True


def resume_point(arguments: TrainingArguments, out: Path, identity: dict[str, Any]) -> str | None:
    """The checkpoint that the user named, or else the newest whole one. A folder of another run is refused."""
    found = arguments.resume_from_checkpoint
    if not found or found.lower() == "true":
        steps = {int(path.name[11:]): path for path in out.glob("checkpoint-*") if path.name[11:].isdecimal()}
        found = next((str(steps[step]) for step in sorted(steps, reverse=True) if _is_whole(steps[step])), None)
    elif not _is_whole(Path(found)):
        raise InputError(f"{found}: is not a whole training checkpoint. Name one of a run's checkpoint-N folders.")
    elif (origin := Path(found).resolve().parent / RUN_FILE).is_file():  # it may be of a run in another folder
        earlier = read_json(origin)
        if any(earlier[key] != identity[key] for key in ("data_digest", PICTURES_KEY) if key in earlier):
            raise InputError(f"{found}: was trained on other data or pictures, so it cannot be resumed with these.")
    # Before the settings are compared, since the retired ones that would differ cannot be repeated.
    if found and (Path(found) / CONFIG_FILE).is_file() and Checkpoint.open(found).is_stored:
        raise InputError(
            f"{found}: is from a run of camvr 0.1.0, whose modules no longer train. It still loads and answers. "
            "Finish the run with that version, or choose another output_dir."
        )
    ignore = set() if found else {*_BEFORE_CHECKPOINT}
    if (record := out / RUN_FILE).is_file() and PICTURES_KEY not in read_json(record):
        ignore.add(VALIDATION_KEY)  # the records of 0.1.0 have neither
    run_folder(out).check(identity, ignore=ignore)
    if found and not (Path(found) / SCHEDULER_NAME).is_file():
        raise InputError(
            f"{found}: was saved with save_only_model, so it cannot be resumed. Choose another output_dir."
        )
    return found
