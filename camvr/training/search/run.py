"""One run: check everything, embed the pictures, then train the head and keep its best checkpoint."""

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import TrainingArguments, set_seed

from camvr.data.formats.digests import files_digest
from camvr.encoders.base import Encoder
from camvr.encoders.families import load_encoder
from camvr.plumbing import processes
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import PICTURES_KEY
from camvr.retrieval.index import ImageEntry, embed_pictures, require_pictures
from camvr.retrieval.maqiu import MaqiuModel
from camvr.retrieval.maqiu.checkpoint import CONFIG_FILE, FORMAT, MaqiuCheckpoint
from camvr.training.launch import resolve_values, size_buckets, training_arguments, zero_plan
from camvr.training.resuming import identity_of, require_unfinished, resume_point, run_folder
from camvr.training.run import backbone_dtype, cast_for_training
from camvr.training.search.recipe import TINY_DATA, SearchCorpus, SearchRecipe
from camvr.training.search.trainer import TOP, SearchTrainer

logger = logging.getLogger(__name__)


def train_search(recipe: SearchRecipe) -> MaqiuModel:
    """Leave a checkpoint in `output_dir`. The same recipe again resumes a run that was stopped.

    Under a launcher, every process calls this.
    """
    out = Path(recipe.output_dir).expanduser()
    require_unfinished(out, CONFIG_FILE)
    values, corpus = resolve_values(recipe, processes.count()), SearchCorpus.read(recipe)
    _check_signal(recipe, values, corpus)
    require_pictures(corpus.pictures)
    # Before the processes join: ZeRO-3 would shard it as it loads, and the wait for the pictures could time out.
    on_gpu = torch.cuda.is_available() and not recipe.trainer.get("use_cpu")
    device = f"cuda:{processes.local_rank()}" if on_gpu else "cpu"
    vectors = _embed(recipe, corpus, encoder := load_encoder(recipe.encoder, dtype=recipe.dtype, device=device))
    if encoder.model.dtype != torch.float32:  # what trains must start from weights that were never rounded
        encoder = load_encoder(recipe.encoder, dtype="float32", device=device)
    with redirect_stdout(sys.stderr):  # Trainer and DeepSpeed print their logs
        arguments = training_arguments(recipe)
        pictures = files_digest(corpus.pictures, share=processes.share(), gather=processes.from_all)
        data = {"data_digest": corpus.digest(), PICTURES_KEY: pictures, "encoder_digest": encoder.identity.digest}
        identity = identity_of(recipe, SearchRecipe(train_data="?", output_dir="?"), data, processes.count())
        resume = resume_point(arguments, out, identity)
        if resume and MaqiuCheckpoint.open(resume).version < FORMAT.version:
            raise InputError(
                f"{resume}: is a head that still searches, but its run cannot go on. Use a new output_dir."
            )

        set_seed(arguments.seed)
        model = _assemble(recipe, encoder, arguments)
        run_folder(out).claim(identity)
        if resume:
            logger.info("Resuming from %s", resume)
        logger.info("Training on %d dialogues, and validating on %d", len(corpus.training), len(corpus.validation))
        trainer = SearchTrainer(model, recipe, corpus, vectors, args=arguments)
        trainer.train(resume_from_checkpoint=resume)
        if arguments.load_best_model_at_end:
            _report_best(trainer)
        trainer.save_state()
        trainer.save_model()
        processes.wait_for_all()
    return model.eval()


def _check_signal(recipe: SearchRecipe, values: dict[str, Any], corpus: SearchCorpus) -> None:
    rivals = values["per_device_train_batch_size"] * (processes.count() if recipe.gather_negatives else 1) - 1
    if not rivals and not recipe.hard_negatives:
        raise InputError("A batch of 1 has no negatives, so nothing would be learned. Raise the batch size.")
    if len(corpus.pictures) <= TOP and not (values["metric_for_best_model"] or "loss").endswith("loss"):
        raise InputError(
            f"With {len(corpus.pictures)} pictures, every target is in the top {TOP}, and no checkpoint can score "
            "above another. Add pictures, or pass --metric_for_best_model loss."
        )


def _report_best(trainer: SearchTrainer) -> None:
    state, metric = trainer.state, str(trainer.args.metric_for_best_model).removeprefix("eval_")
    logger.info("Keeping step %s, whose validation %s is %.4f", state.best_global_step, metric, state.best_metric)
    start = next((entry.get(f"eval_{metric}") for entry in state.log_history if entry["step"] == 0), None)
    sign = 1 if trainer.args.greater_is_better else -1
    if start is not None and state.best_metric is not None and sign * state.best_metric <= sign * start:
        logger.warning("That is no better than the untrained head's %.4f. Search without it, or add data.", start)


def _embed(recipe: SearchRecipe, corpus: SearchCorpus, encoder: Encoder) -> np.ndarray:
    """One process encodes what the cache lacks, and the others wait for it."""
    entries = [ImageEntry(path.name, path) for path in corpus.pictures]
    if recipe.train_data == TINY_DATA:  # each process has its own copy, which is gone afterwards
        return embed_pictures(encoder, entries, corpus.pictures[0].parents[1] / "embeddings")
    return embed_pictures(encoder, entries, recipe.feature_cache)


def _assemble(recipe: SearchRecipe, encoder: Encoder, arguments: TrainingArguments) -> MaqiuModel:
    zero, model = zero_plan(arguments), MaqiuModel(encoder, recipe.model)
    dtype = backbone_dtype(recipe, arguments, zero, on_gpu=arguments.device.type == "cuda")
    if recipe.train_text_encoder:
        model.unfreeze_text_encoder()
    else:
        encoder.to(dtype)
        if "learning_rate" in recipe.trainer:
            logger.warning("learning_rate is the text encoder's, which is frozen. The head has module_learning_rate.")
    cast_for_training(model, dtype, zero)
    if plugin := arguments.deepspeed_plugin:
        size_buckets(plugin.deepspeed_config, encoder.text_dim)
    if zero and zero.stage == 3:
        from deepspeed.utils import set_z3_leaf_modules

        set_z3_leaf_modules(model, [type(model.head)])  # gathered once for a batch, however many rounds it has
    return model
