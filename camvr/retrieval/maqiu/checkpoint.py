"""The checkpoint folder: `maqiu_config.json`, and one safetensors file of what was trained."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from camvr import __version__
from camvr.backbones import tiny
from camvr.backbones.encoders import EncoderIdentity
from camvr.backbones.source import find_file
from camvr.dialogue.checkpoint import RUN_FILE, UNFINISHED, require_same_shapes
from camvr.dialogue.model_card import write_card
from camvr.dialogue.tensor_file import read_tensors, write_tensors
from camvr.errors import InputError, check_format_version
from camvr.files import StrPath, read_json, write_json
from camvr.retrieval.maqiu import stored
from camvr.retrieval.maqiu.config import MaqiuConfig
from camvr.settings import from_mapping
from camvr.sharding import gathered

FORMAT_VERSION = 2
SHIPPED = "shipped"  # stands for the head in the package, wherever a checkpoint is named
SHIPPED_FOLDER = Path(__file__).parent / "shipped"
CONFIG_FILE = "maqiu_config.json"
WEIGHTS_FILE = "maqiu_model.safetensors"

_USAGE = """from camvr import ImageIndex, MaqiuModel

index = ImageIndex.open("photos.index")
model = MaqiuModel.for_index(index, "this folder, or its Hub id")
print(model.search(index, "a kitchen").hits)"""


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
        name = SHIPPED_FOLDER if name == SHIPPED else name
        path = None if str(name).startswith(tiny.PREFIX) else find_file(name, CONFIG_FILE, revision, **hub)
        if path is None:
            mend = UNFINISHED if (Path(name) / RUN_FILE).is_file() else "`camvr train-search` makes one."
            raise InputError(f"{name}: has no {CONFIG_FILE}, so it is not a trained search head. {mend}")
        values = read_json(path)
        check_format_version(version := values.pop("format_version", None), FORMAT_VERSION, path)
        values = stored.SETTINGS | values if version == 1 else values
        values.pop("camvr_version", None)
        try:
            encoder, has_text_encoder = EncoderIdentity(**values.pop("encoder")), values.pop("text_encoder")
        except (KeyError, TypeError) as error:
            raise InputError(
                f"{path}: needs 'text_encoder', and 'encoder' with a name, a revision, a digest and a dim."
            ) from error
        weights = find_file(name, WEIGHTS_FILE, path.parent.name, **hub) or path.with_name(WEIGHTS_FILE)
        return cls(weights, from_mapping(MaqiuConfig, values, path), encoder, bool(has_text_encoder), version)

    def restore(self, weights: Mapping[str, Tensor]) -> None:
        found, _ = read_tensors(self.weights_file)
        found = stored.from_first_format(found) if self.version == 1 else found
        with gathered(weights.values(), modify=True), torch.no_grad():
            shapes = ({name: tuple(weight.shape) for name, weight in own.items()} for own in (found, weights))
            require_same_shapes(self.weights_file, *shapes)
            for name, weight in found.items():
                weights[name].copy_(weight)


def save_checkpoint(
    folder: Path, config: MaqiuConfig, encoder: EncoderIdentity, weights: Mapping[str, Tensor], is_main_process: bool
) -> None:
    """Under ZeRO-3 every process must call this, and the main one writes."""
    with gathered(weights.values()):
        if not is_main_process:
            return
        # The configuration goes first and comes back last, so a save that is cut short never loads as a mixture.
        (folder / CONFIG_FILE).unlink(missing_ok=True)
        write_tensors(folder / WEIGHTS_FILE, weights)
    header = {
        "format_version": FORMAT_VERSION,
        "camvr_version": __version__,
        "encoder": asdict(encoder),
        "text_encoder": any(name.startswith("encoder.") for name in weights),
    }
    summary = "A MAQIU head, which searches pictures by conversation, for"
    write_card(
        folder, task="feature-extraction", summary=summary, base=encoder.name, usage=_USAGE, settings=asdict(config)
    )
    write_json(folder / CONFIG_FILE, header | asdict(config))
