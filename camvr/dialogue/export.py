"""Writes a checkpoint and its backbone as one folder, with LoRA merged in."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from camvr.backbones import load_backbone
from camvr.backbones.base import MERGED_KEY
from camvr.backbones.loading import resolve_dtype
from camvr.data import Dialogue, Turn
from camvr.dialogue import lora
from camvr.dialogue.checkpoint import CONFIG_FILE, Checkpoint, save_checkpoint
from camvr.dialogue.model import CamvrModel
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, read_json, require_unused, staged, write_json

# The most that a logit may move, as a share of the largest. Merged weights are rounded anew, so it is never 0.
_TOLERANCES = {torch.float32: 1e-3, torch.float16: 0.03, torch.bfloat16: 0.1}

logger = logging.getLogger(__name__)


def export(model: StrPath, out: StrPath, *, backbone: StrPath | None = None, dtype: str = "auto") -> float:
    """Return how far the logits of the reloaded folder are from the checkpoint's, at most, on a probe dialogue.

    It all runs on the CPU, since the card that trained a model in 4 bits or in shards may not hold it whole.
    """
    require_unused(Path(out), "--out")
    precision = resolve_dtype(dtype, on_gpu=torch.cuda.is_available())
    logger.info("Merging in %s; --dtype chooses another precision", str(precision).removeprefix("torch."))
    with staged(Path(out)) as scratch:
        before = _write(model, scratch, backbone, precision)
        logger.info("Reloading the result, to compare its logits")
        after = _probe(CamvrModel.from_pretrained(scratch, dtype=precision, device_map="cpu"))
        difference = (after - before).abs().max().item()
        if not difference <= _TOLERANCES[precision] * before.abs().max().item():
            raise InputError(f"{model}: merging in {precision} moves a logit by {difference:.3g}. Use --dtype float32.")
    return difference


def _write(name: StrPath, folder: Path, moved: StrPath | None, dtype: torch.dtype) -> Tensor:
    """The probe's logits before merging. The model is freed on return."""
    checkpoint = Checkpoint.open(name)
    backbone = load_backbone(**checkpoint.backbone_arguments(moved), dtype=dtype, device_map="cpu")
    if checkpoint.load_in_4bit:
        logger.warning("LoRA was trained on 4-bit weights, so it is merged into those, widened again.")
        backbone.model.dequantize()
    model = CamvrModel.of_checkpoint(checkpoint, backbone)
    logits = _probe(model)
    mark = {MERGED_KEY: model.fingerprint()} if checkpoint.has_lora or checkpoint.unfrozen else {}
    lora.merge(backbone)
    folder.mkdir()
    for path in backbone.source.small_files():
        if path.name != CONFIG_FILE:
            shutil.copyfile(path, folder / path.name)
    backbone.save_model(folder)
    write_json(folder / "config.json", config := read_json(folder / "config.json") | mark)
    backbone.source = replace(backbone.source, config=config)
    backbone.unfrozen, backbone.digest = (), backbone.embedding_digest()
    save_checkpoint(folder, model.config, backbone, model.adapter, model.encoders, holds_backbone=True)
    return logits


@torch.no_grad()
def _probe(model: CamvrModel) -> Tensor:
    picture = Image.radial_gradient("L").convert("RGB")
    turns = [Turn("Call this shape Tom.", ["OK."], [picture]), Turn("What shape is Tom?", ["A circle."])]
    return model([Dialogue("probe", turns)]).logits.cpu()
