"""One training run: check everything, encode the images, then fine-tune."""

import logging
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
from transformers import TrainingArguments, set_seed

from camvr import processes
from camvr.backbones.loading import open_source
from camvr.backbones.parts import encoder_trains
from camvr.dialogue.checkpoint import RUN_FILE, Checkpoint
from camvr.dialogue.encoders import Encoders, with_named_encoders
from camvr.dialogue.lengths import check_lengths
from camvr.dialogue.model import CamvrModel
from camvr.training.arguments import training_arguments, zero_plan
from camvr.training.assembly import backbone_dtype, load_model, ready_to_train
from camvr.training.corpus import Corpus
from camvr.training.objective import BLANK_IMAGE
from camvr.training.recipe import Recipe
from camvr.training.resuming import require_unfinished, resume_point, run_identity
from camvr.training.trainer import CamvrTrainer
from camvr.training.zero import size_buckets

_KEPT_SENTENCE_BYTES = 2**31  # in each process: some 100,000 turns are then encoded once, and not in every epoch

logger = logging.getLogger(__name__)


def train(recipe: Recipe) -> CamvrModel:
    """Leave a checkpoint in `output_dir`. The same recipe again resumes a run that was stopped.

    Under a launcher, every process calls this.
    """
    out = Path(recipe.output_dir).expanduser()
    require_unfinished(out)
    open_source(recipe.backbone)  # fails before the data is read, and makes a tiny model before ZeRO-3 would shard it
    if recipe.model.use_memory:  # likewise
        Encoders(with_named_encoders(recipe.model, recipe.backbone), "meta", {}, {})
    with redirect_stdout(sys.stderr):  # Trainer and DeepSpeed print their logs
        arguments = training_arguments(recipe)
        corpus = Corpus.read(recipe, arguments.seed)
        identity = run_identity(recipe, corpus, processes.count())
        resume = resume_point(arguments, out, identity)

        set_seed(arguments.seed)
        model = _load(recipe, arguments)
        check_lengths(model, corpus.dialogues(with_validation=True), window=recipe.model.history_window)
        processes.claim(out / RUN_FILE, identity, "output_dir")
        if resume:
            logger.info("Resuming from %s", resume)
        ready_to_train(model, recipe, zero_plan(arguments))
        if recipe.init_from and not resume:  # only now is what trains in a precision that loses nothing of it
            logger.info("Starting from %s", recipe.init_from)
            Checkpoint.open(recipe.init_from).restore(model.backbone, model.adapter)
        if recipe.cache_features and model.encoders:
            model.encoders.text.kept_bytes = _KEPT_SENTENCE_BYTES
        if recipe.cache_features and recipe.answer_loss:
            _cache_features(model, corpus, _feature_folder(recipe))

        turns = sum(sum(sample.supervised) for sample in corpus.samples())
        dialogues = corpus.dialogues(with_validation=False)
        logger.info("Fine-tuning on %d dialogues, of which %d turns are decoded", len(dialogues), turns)
        trainer = CamvrTrainer(model, recipe, corpus, args=arguments)
        trainer.train(resume_from_checkpoint=resume)
        trainer.save_state()
        trainer.save_model()
        if recipe.save_dtype:
            model.save_pretrained(out, is_main_process=arguments.should_save, dtype=getattr(torch, recipe.save_dtype))
        processes.wait_for_all()
    return model.eval()


def _load(recipe: Recipe, arguments: TrainingArguments) -> CamvrModel:
    zero, device = zero_plan(arguments), arguments.device
    is_sharded = zero is not None and zero.stage == 3
    dtype = backbone_dtype(recipe, arguments, zero, on_gpu=device.type == "cuda")
    model = load_model(recipe, dtype, None if is_sharded or device.type == "cpu" else str(device))
    if plugin := arguments.deepspeed_plugin:
        size_buckets(plugin.deepspeed_config, model.backbone.text_dim)
    if is_sharded:
        from deepspeed.utils import set_z3_leaf_modules

        # DeepSpeed moves nothing of a model that was sharded as it loaded.
        for buffer in model.buffers():
            buffer.data = buffer.data.to(device)
        if model.adapter:
            model.adapter.to(device)
            set_z3_leaf_modules(model, [type(model.adapter)])  # gathered once for a batch, however many turns it has
    return model


def _feature_folder(recipe: Recipe) -> Path:
    return Path(recipe.feature_cache or Path(recipe.output_dir).expanduser() / "features")


def _cache_features(model: CamvrModel, corpus: Corpus, folder: Path) -> None:
    """All or nothing, since under ZeRO-3 one process cannot run the encoder while another reads from disk."""
    if encoder_trains(model.backbone) or any(sample.random_crop for sample in corpus.samples()):
        logger.info("Images are encoded at every step, not cached: they are cropped at random, or the encoder trains")
        return
    paths = [*dict.fromkeys(path for one in corpus.dialogues(with_validation=True) for path in one.image_paths())]
    own: list[Any] = [*paths, BLANK_IMAGE][processes.share()]
    model.features.cache(folder, own, quiet=processes.rank() > 0)
    processes.wait_for_all()
