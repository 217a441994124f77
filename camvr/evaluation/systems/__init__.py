"""What can answer a dialogue: a camvr model, any transformers image-text model, or a server."""

import logging

import torch

from camvr.dialogue.loading import load_model
from camvr.evaluation.settings import Context, EvalSettings
from camvr.evaluation.systems.base import System
from camvr.evaluation.systems.endpoint import Endpoint
from camvr.evaluation.systems.own import CamvrSystem
from camvr.evaluation.systems.stock import StockModel
from camvr.plumbing import processes
from camvr.plumbing.errors import UnsupportedBackbone

__all__ = ["System", "open_system"]

logger = logging.getLogger(__name__)


def open_system(settings: EvalSettings) -> System:
    if settings.feature_cache and (settings.endpoint or settings.stock):
        logger.warning("--feature_cache has no effect with --endpoint or --stock.")
    if settings.endpoint:
        return Endpoint(settings)
    # One process spreads a model over every GPU. Of several, each has its own.
    gpus = "auto" if processes.count() == 1 else f"cuda:{processes.local_rank() % max(1, torch.cuda.device_count())}"
    device_map = gpus if torch.cuda.is_available() else None
    if not settings.stock:
        try:
            memory = Context(settings.context or "full").uses_memory
            model = load_model(
                settings.model, backbone=settings.backbone, dtype=settings.dtype, device_map=device_map, memory=memory
            )
            return CamvrSystem(model, settings)
        except UnsupportedBackbone:
            if settings.backbone:
                raise
            logger.info("%s is not one of camvr's backbones, so it runs as transformers has it.", settings.model)
    return StockModel(settings, device_map)
