"""The checkpoint folder: `maqiu_config.json`, and one safetensors file of what was trained."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from camvr.backbones import tiny
from camvr.encoders.base import EncoderIdentity
from camvr.plumbing.checkpoints import CheckpointFormat
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath
from camvr.plumbing.settings import from_mapping
from camvr.plumbing.sharding import gathered
from camvr.plumbing.tensors import read_tensors, require_same_weights, write_tensors
from camvr.retrieval.maqiu.config import MaqiuConfig

SHIPPED = "shipped"  # stands for the head in the package, wherever a checkpoint is named
SHIPPED_FOLDER = Path(__file__).parent / "shipped"
CONFIG_FILE = "maqiu_config.json"
WEIGHTS_FILE = "maqiu_model.safetensors"

# Heads of format 1 lack these settings. Their attention has other names, and its keys and values in one layer.
FIRST_SETTINGS = {"clauses": False, "phrase_words": None, "denial_weight": 1.0}
_RENAMED = {"attention.query.1": "read.query", "attention.out": "read.out", "norm": "write.norm"}
_FUSED = "attention.key_value.1"
_IN_BLOCK = re.compile(r"(head\.(?:attend|refine))\.(.+)\.(weight|bias)")

_USAGE = """from camvr import ImageIndex, MaqiuModel

index = ImageIndex.open("photos.index")
model = MaqiuModel.for_index(index, "this folder, or its Hub id")
print(model.search(index, "a kitchen").hits)"""

FORMAT: CheckpointFormat = CheckpointFormat(
    title="a trained search head",
    mend="`camvr train-search` makes one.",
    version=2,
    config_file=CONFIG_FILE,
    weights_file=WEIGHTS_FILE,
    task="feature-extraction",
    summary="A MAQIU head, which searches pictures by conversation, for",
    usage=_USAGE,
)


def from_first_format(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The weights of a head of format 1, in today's layout."""
    renamed = {}
    for name, weight in weights.items():
        if not (found := _IN_BLOCK.fullmatch(name)):
            renamed[name] = weight
            continue
        block, layer, kind = found.groups()
        layers = ("read.key", "read.value") if layer == _FUSED else (_RENAMED.get(layer, layer),)
        renamed |= {f"{block}.{own}.{kind}": part for own, part in zip(layers, weight.chunk(len(layers)), strict=False)}
    return renamed


def in_first_format(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The inverse. A state names its model by a digest of the weights in this layout."""
    renamed, layers = {}, {new: old for old, new in _RENAMED.items()}
    for name, weight in weights.items():
        if not (found := _IN_BLOCK.fullmatch(name)):
            renamed[name] = weight
            continue
        block, layer, kind = found.groups()
        if layer == "read.key":
            renamed[f"{block}.{_FUSED}.{kind}"] = torch.cat([weight, weights[f"{block}.read.value.{kind}"]])
        elif layer != "read.value":
            renamed[f"{block}.{layers[layer]}.{kind}"] = weight
    return renamed


@dataclass(frozen=True)
class MaqiuCheckpoint:
    weights_file: Path
    config: MaqiuConfig
    encoder: EncoderIdentity  # as it was before any training
    has_text_encoder: bool
    version: int

    @classmethod
    def open(cls, name: StrPath, revision: str | None = None, **hub: Any) -> "MaqiuCheckpoint":
        """Read the configuration from a folder, or from a Hub repository, which is downloaded."""
        if str(name).startswith(tiny.PREFIX):
            raise FORMAT.refusal(name)
        folder, version, values = FORMAT.open(SHIPPED_FOLDER if name == SHIPPED else name, revision, **hub)
        path, values = folder / CONFIG_FILE, FIRST_SETTINGS | values if version == 1 else values
        try:
            encoder, has_text_encoder = EncoderIdentity(**values.pop("encoder")), values.pop("text_encoder")
        except (KeyError, TypeError) as error:
            raise InputError(
                f"{path}: needs 'text_encoder', and 'encoder' with a name, a revision, a digest and a dim."
            ) from error
        config = from_mapping(MaqiuConfig, values, path)
        return cls(folder / WEIGHTS_FILE, config, encoder, bool(has_text_encoder), version)

    def restore(self, weights: Mapping[str, Tensor]) -> None:
        found, _ = read_tensors(self.weights_file)
        found = from_first_format(found) if self.version == 1 else found
        with gathered(weights.values(), modify=True), torch.no_grad():
            require_same_weights(self.weights_file, found, weights)
            for name, weight in found.items():
                weights[name].copy_(weight)


def save_checkpoint(
    folder: Path, config: MaqiuConfig, encoder: EncoderIdentity, weights: Mapping[str, Tensor], is_main_process: bool
) -> None:
    """Under ZeRO-3 every process must call this, and the main one writes."""
    header = {"encoder": asdict(encoder), "text_encoder": any(name.startswith("encoder.") for name in weights)}
    with FORMAT.saving(folder, header, asdict(config), encoder.name, is_main_process), gathered(weights.values()):
        if is_main_process:
            write_tensors(folder / WEIGHTS_FILE, weights)
