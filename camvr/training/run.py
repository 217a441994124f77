"""One training run: check everything, build the model, encode the images, then fine-tune."""

import logging
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn
from transformers import TrainingArguments, set_seed

from camvr.backbones.loading import open_source, resolve_dtype
from camvr.backbones.parts import encoder_trains
from camvr.dialogue import lora
from camvr.dialogue.checkpoint import Checkpoint
from camvr.dialogue.lengths import check_lengths
from camvr.dialogue.memory.encoders import Encoders, with_named_encoders
from camvr.dialogue.model import CamvrModel
from camvr.plumbing import processes
from camvr.plumbing.errors import InputError
from camvr.training.base_recipe import BaseRecipe
from camvr.training.corpus import Corpus
from camvr.training.labels import check_template
from camvr.training.launch import ZeroPlan, size_buckets, training_arguments, zero_plan
from camvr.training.recipe import Recipe
from camvr.training.resuming import require_unfinished, resume_point, run_folder, run_identity
from camvr.training.trainer import BLANK_IMAGE, CamvrTrainer

_MIXED = {"bf16": torch.bfloat16, "fp16": torch.float16, "no": torch.float32}
_KEPT_SENTENCE_BYTES = 2**31  # in each process: some 100,000 turns are then encoded once, and not in every epoch

logger = logging.getLogger(__name__)


def backbone_dtype(
    recipe: BaseRecipe, arguments: TrainingArguments, zero: ZeroPlan | None, on_gpu: bool
) -> torch.dtype:
    computed = _MIXED[arguments.mixed_precision]
    if zero and recipe.dtype != "auto" and resolve_dtype(recipe.dtype, on_gpu) != computed:
        raise InputError(f"Under DeepSpeed, bf16 and fp16 set the precision, here {computed}. Remove dtype.")
    if zero or (recipe.dtype == "auto" and computed != torch.float32):
        return computed
    return resolve_dtype(recipe.dtype, on_gpu)


def load_model(recipe: Recipe, dtype: torch.dtype, device_map: str | None) -> CamvrModel:
    """With LoRA, and with the backbone still frozen. `init_from` is checked here, and its weights come later."""
    loading: dict[str, Any] = {"dtype": dtype, "device_map": device_map, "load_in_4bit": recipe.load_in_4bit}
    if recipe.attn_implementation:
        loading["attn_implementation"] = recipe.attn_implementation
    start = Checkpoint.open(recipe.init_from) if recipe.init_from else None
    if start and start.backbone_name == recipe.backbone:
        loading["revision"] = start.backbone_revision
    settings = replace(recipe.model, memory_from=None) if start else recipe.model
    model = CamvrModel.from_backbone(recipe.backbone, settings, seed=torch.initial_seed(), **loading)  # the run's seed
    model.config.memory_from = recipe.model.memory_from
    model.backbone.max_length = min(model.backbone.max_length, recipe.max_length or model.backbone.max_length)
    check_template(model.backbone)
    if start and (config := start.lora_config()):
        config.lora_dropout = recipe.lora_dropout
        lora.attach(model.backbone, config)
    elif recipe.lora_rank:
        model.add_lora(recipe.lora_rank, recipe.lora_alpha, recipe.lora_dropout, recipe.lora_targets)
    if start:
        start.require_encoders(model.encoders if device_map != "meta" else None)
        start.require_fit(model.backbone, model.adapter)
    return model


def ready_to_train(model: CamvrModel, recipe: Recipe, zero: ZeroPlan | None) -> None:
    dtype = model.backbone.model.dtype
    model.unfreeze(*recipe.parts)
    if recipe.memory_learning_rate == 0 and model.adapter and model.adapter.vcmu:
        model.adapter.vcmu.requires_grad_(False)
    cast_for_training(model, dtype, zero)


def cast_for_training(model: nn.Module, loaded: torch.dtype, zero: ZeroPlan | None) -> None:
    """DeepSpeed wants one precision, and keeps float32 copies. Without it, what trains is float32 itself: a step of
    1e-5 would be lost in bfloat16."""
    dtype = loaded if zero else torch.float32
    for weight in model.parameters():
        is_cast = weight.requires_grad or (zero and weight.is_floating_point())
        if is_cast and weight.dtype != dtype:
            weight.data = weight.data.to(dtype)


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
        run_folder(out).claim(identity)
        if resume:
            logger.info("Resuming from %s", resume)
        ready_to_train(model, recipe, zero_plan(arguments))
        # Only now is what trains in float32, which loses nothing. DeepSpeed rounds it to the run's precision.
        if recipe.init_from and not resume:
            logger.info("Starting from %s", recipe.init_from)
            Checkpoint.open(recipe.init_from).restore(model.backbone, model.adapter)
        if recipe.cache_features and model.encoders:
            model.encoders.text.kept.limit = _KEPT_SENTENCE_BYTES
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
