"""The trained part of the memory that no backbone owns: the encoder's head, the gate and the read."""

import logging
from pathlib import Path

from torch import Tensor

from camvr.backbones import tiny
from camvr.dialogue.checkpoint import WEIGHTS_FILE, Checkpoint
from camvr.dialogue.config import SHIPPED
from camvr.dialogue.memory import MemoryUnit
from camvr.dialogue.tensor_file import read_tensors
from camvr.errors import InputError

SHIPPED_FOLDER = Path(__file__).parent / "shipped"

_PREFIX = "vcmu."

logger = logging.getLogger(__name__)


def vcmu_weights(checkpoint: Checkpoint) -> dict[str, Tensor]:
    weights, _ = read_tensors(checkpoint.folder / WEIGHTS_FILE)
    return {key.removeprefix(_PREFIX): weight for key, weight in weights.items() if key.startswith(_PREFIX)}


def start_from(unit: MemoryUnit, name: str) -> None:
    """Take the VCMU of a checkpoint, which may be for any backbone."""
    config, checkpoint = unit.config, Checkpoint.open(SHIPPED_FOLDER if name == SHIPPED else name)
    if checkpoint.is_stored or not checkpoint.config.use_memory:
        raise InputError(f"memory_from, {name}, has no memory of today's kind. Name a checkpoint that has one.")
    differing = unit.encoders.differing(checkpoint.encoders)
    differing += ["memory_dim"] * (config.memory_dim != checkpoint.config.memory_dim)
    own = vcmu_weights(checkpoint)
    if differing == ["picture_encoder"] and not config.picture_encoder:  # its weights would only ever meet zeros
        differing = []
    if differing and name != SHIPPED:
        needs = ", ".join(f"{key} {getattr(checkpoint.config, key)}" for key in differing)
        raise InputError(f"memory_from, {name}, was trained with {needs}. Set the same, or set memory_from to none.")
    if not differing:
        shapes = {key: weight.shape for key, weight in unit.vcmu.state_dict().items()}
        unit.vcmu.load_state_dict({key: one for key, one in own.items() if shapes.get(key) == one.shape}, strict=False)
    elif not config.text_encoder.startswith(tiny.PREFIX):
        logger.warning("The memory starts untrained, since the one that ships has another %s.", " and ".join(differing))
