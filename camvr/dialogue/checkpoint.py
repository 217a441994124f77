"""The checkpoint folder: `camvr_config.json`, the adapter's safetensors, and `lora/` if there is LoRA."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from torch import Tensor

from camvr import __version__
from camvr.backbones import Backbone
from camvr.backbones.loading import find_file
from camvr.dialogue import lora
from camvr.dialogue.adapter import Adapter
from camvr.dialogue.config import CamvrConfig
from camvr.dialogue.tensor_file import read_tensors, write_tensors
from camvr.errors import InputError, check_format_version, first_line
from camvr.files import StrPath, read_json, write_json
from camvr.settings import from_mapping

FORMAT_VERSION = 1
CONFIG_FILE = "camvr_config.json"
WEIGHTS_FILE = "camvr_model.safetensors"
LORA_FOLDER = "lora"
RUN_FILE = "camvr_run.json"  # marks a training run's folder from its start


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: CamvrConfig
    backbone_name: str
    backbone_revision: str | None
    backbone_digest: str
    has_lora: bool

    @classmethod
    def open(cls, name: StrPath, revision: str | None = None, **hub: Any) -> "Checkpoint":
        """Read the configuration from a folder, or from a Hub repository, which is downloaded."""
        path = find_file(name, CONFIG_FILE, revision, **hub)
        if path is None:
            raise InputError(f"{name}: has no {CONFIG_FILE}, so it is not a camvr checkpoint. {_mend(Path(name))}")
        if not Path(name).expanduser().is_dir():
            try:
                snapshot_download(str(name), revision=path.parent.name, allow_patterns=[WEIGHTS_FILE, "lora/*"], **hub)
            except OSError as error:
                raise InputError(f"{name}: its weights cannot be downloaded ({first_line(error)}).") from error
        values = read_json(path)
        check_format_version(values.pop("format_version", None), FORMAT_VERSION, path)
        values.pop("camvr_version", None)
        try:
            backbone, has_lora = values.pop("backbone"), values.pop("lora")
            identity = str(backbone["name"]), backbone["revision"], backbone["digest"]
        except (KeyError, TypeError) as error:
            raise InputError(f"{path}: needs 'lora', and 'backbone' with a name, a revision and a digest.") from error
        return cls(path.parent, from_mapping(CamvrConfig, values, path), *identity, has_lora)

    def restore(self, backbone: Backbone, adapter: Adapter | None) -> None:
        """Load the weights, adding LoRA to the backbone if it has none yet."""
        if backbone.digest != self.backbone_digest:
            raise InputError(
                f"{self.folder}: was trained on another backbone: {backbone.name} does not have the weights that "
                f"it records for {self.backbone_name} (digest {backbone.digest}, not {self.backbone_digest}). "
                "Load it with the backbone that it was trained on."
            )
        weights = _read_matching(self.folder / WEIGHTS_FILE, adapter.state_dict() if adapter else {})
        if adapter:
            adapter.load_state_dict(weights)
        if self.has_lora:
            folder = self.folder / LORA_FOLDER
            if lora.get_config(backbone) is None:
                lora.attach(backbone, lora.read_config(folder))
            lora.set_weights(backbone, _read_matching(folder / lora.WEIGHTS_FILE, lora.get_weights(backbone)))


def _mend(folder: Path) -> str:
    if (folder / RUN_FILE).is_file():
        return "Its training has not finished: resume it, or name one of its checkpoint-N folders."
    if inner := min(folder.glob(f"*/{CONFIG_FILE}"), default=None):
        return f"Did you mean {inner.parent}?"
    return "Check the path. A plain model loads with from_backbone."


def _read_matching(path: Path, expected: Mapping[str, Tensor]) -> dict[str, Tensor]:
    weights, _ = read_tensors(path)
    faults = {
        "missing": expected.keys() - weights.keys(),
        "unknown": weights.keys() - expected.keys(),
        "of another shape": {name for name in weights.keys() & expected if weights[name].shape != expected[name].shape},
    }
    for fault, names in faults.items():
        if names:
            raise InputError(
                f"{path}: does not fit its configuration: {len(names)} weights are {fault}, such as {min(names)}. "
                "Use the files that were saved together."
            )
    return weights


def save_checkpoint(folder: Path, config: CamvrConfig, backbone: Backbone, adapter: Adapter | None) -> None:
    # The configuration goes first and comes back last, so a save that is cut short never loads as a mixture.
    (folder / CONFIG_FILE).unlink(missing_ok=True)
    write_tensors(folder / WEIGHTS_FILE, adapter.state_dict() if adapter else {})
    if lora_config := lora.get_config(backbone):
        write_tensors(folder / LORA_FOLDER / lora.WEIGHTS_FILE, lora.get_weights(backbone))
        lora_config.save_pretrained(str(folder / LORA_FOLDER))
    header = {
        "format_version": FORMAT_VERSION,
        "camvr_version": __version__,
        "backbone": {"name": backbone.name, "revision": backbone.revision, "digest": backbone.digest},
        "lora": lora_config is not None,
    }
    write_json(folder / CONFIG_FILE, header | asdict(config))
