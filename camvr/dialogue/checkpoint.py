"""The checkpoint folder: `camvr_config.json`, the adapter's safetensors, and `lora/` and `backbone/` if trained."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from peft import LoraConfig
from torch import Tensor, nn

from camvr import __version__
from camvr.backbones import Backbone
from camvr.backbones.parts import part_names
from camvr.backbones.source import find_file
from camvr.dialogue import backbone_weights, lora
from camvr.dialogue.config import CamvrConfig
from camvr.dialogue.encoders import Encoders
from camvr.dialogue.model_card import write_card
from camvr.dialogue.stored.config import StoredConfig
from camvr.dialogue.tensor_file import read_tensors, require_same_shapes, write_tensors
from camvr.errors import InputError, check_format_version, first_line
from camvr.files import StrPath, read_json, write_json
from camvr.settings import from_mapping
from camvr.sharding import gathered

FORMAT_VERSION = 3
STORED_VERSION = 2  # the last of the models before today's
CONFIG_FILE = "camvr_config.json"
WEIGHTS_FILE = "camvr_model.safetensors"
LORA_FOLDER = "lora"
RUN_FILE = "camvr_run.json"  # marks a training run's folder from its start
UNFINISHED = "Its training has not finished: resume it, or name one of its checkpoint-N folders."

_HERE = "."  # as a backbone's name: the checkpoint's own folder
_USAGE = """from camvr import CamvrModel

model = CamvrModel.from_pretrained("this folder, or its Hub id")
first = model.chat("What is on the table?", image="kitchen.jpg")
print(model.chat("What colour is it?", state=first.state).text)"""


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    config: CamvrConfig
    backbone_name: str
    backbone_revision: str | None
    backbone_digest: str
    has_lora: bool
    unfrozen: tuple[str, ...]
    load_in_4bit: bool
    holds_backbone: bool  # as an export does
    encoders: Mapping[str, Any]  # their `Encoders.identity`

    @property
    def is_stored(self) -> bool:
        return isinstance(self.config, StoredConfig)

    @classmethod
    def open(cls, name: StrPath, revision: str | None = None, **hub: Any) -> "Checkpoint":
        """Read the configuration from a folder, or from a Hub repository, which is downloaded."""
        path = find_file(name, CONFIG_FILE, revision, **hub)
        if path is None:
            raise InputError(f"{name}: has no {CONFIG_FILE}, so it is not a camvr checkpoint. {_mend(Path(name))}")
        if not Path(name).expanduser().is_dir():
            revision, own = path.parent.name, [WEIGHTS_FILE, f"{LORA_FOLDER}/*", f"{backbone_weights.FOLDER}/*"]
            try:
                snapshot_download(str(name), revision=revision, allow_patterns=own, **hub)
            except OSError as error:
                raise InputError(f"{name}: its weights cannot be downloaded ({first_line(error)}).") from error
        values = read_json(path)
        check_format_version(version := values.pop("format_version", None), FORMAT_VERSION, path)
        kind = StoredConfig if float(version) <= STORED_VERSION else CamvrConfig
        encoders = values.pop("encoders", {})
        values.pop("camvr_version", None)
        try:
            backbone, has_lora = values.pop("backbone"), values.pop("lora")
            identity = str(backbone["name"]), backbone["revision"], backbone["digest"]
        except (KeyError, TypeError) as error:
            raise InputError(f"{path}: needs 'lora', and 'backbone' with a name, a revision and a digest.") from error
        if is_here := identity[0] == _HERE:
            identity = str(name), revision, identity[2]
        changes = part_names(backbone.get("unfrozen", ())), bool(backbone.get("load_in_4bit"))
        named = filter(None, encoders.values()) if isinstance(encoders, dict) else [encoders]
        if not all(isinstance(one, dict) and "digest" in one for one in named):
            raise InputError(f"{path}: needs 'encoders' with a revision and a digest for each.")
        return cls(path.parent, from_mapping(kind, values, path), *identity, has_lora, *changes, is_here, encoders)

    def backbone_arguments(self, moved: StrPath | None = None) -> dict[str, Any]:
        """For `load_backbone`. `moved` is where the backbone is now, if not where it was."""
        revision = None if moved else self.backbone_revision
        return {"name": moved or self.backbone_name, "revision": revision, "load_in_4bit": self.load_in_4bit}

    def with_encoders(self, text: StrPath | None, picture: StrPath | None) -> "Checkpoint":
        """With its encoders where they are now. Their digests must still match."""
        names = {kind: str(name) for kind, name in (("text", text), ("picture", picture)) if name}
        moved = {kind: {**own, "revision": None} for kind, own in self.encoders.items() if own and kind in names}
        settings: dict[str, Any] = {f"{kind}_encoder": name for kind, name in names.items()}
        return replace(self, config=replace(self.config, **settings), encoders={**self.encoders, **moved})

    def require_encoders(self, encoders: Encoders | None) -> None:
        if encoders and (differing := encoders.differing(self.encoders)):
            raise InputError(
                f"{self.folder}: was trained with another {differing[0]}: {getattr(self.config, differing[0])} does "
                "not have the weights that it records. Load it with the encoder that it was trained with."
            )

    def lora_config(self) -> LoraConfig | None:
        return lora.read_config(self.folder / LORA_FOLDER) if self.has_lora else None

    def require_fit(self, backbone: Backbone, adapter: nn.Module | None) -> None:
        """What `restore` would refuse. It loads nothing, so the model may be one with no weights."""
        if backbone.digest:
            self._require_backbone(backbone)
        elif backbone.name != self.backbone_name:
            return  # with no weights to compare, a fault of the files could not be told from another backbone
        with gathered(_new_parameters(backbone, adapter)):
            self._read(backbone, adapter)

    def restore(self, backbone: Backbone, adapter: nn.Module | None) -> None:
        """Load the weights, adding LoRA to the backbone if it has none yet."""
        self._require_backbone(backbone)
        if self.unfrozen:
            backbone_weights.restore(self.folder / backbone_weights.FOLDER, backbone, self.unfrozen)
        if lora.get_config(backbone) is None and (config := self.lora_config()):
            lora.attach(backbone, config)
        with gathered(_new_parameters(backbone, adapter), modify=True):
            own, low_rank = self._read(backbone, adapter)
            if adapter:
                adapter.load_state_dict(own)
            if low_rank:
                lora.set_weights(backbone, low_rank)

    def _require_backbone(self, backbone: Backbone) -> None:
        if backbone.digest != self.backbone_digest:
            raise InputError(
                f"{self.folder}: was trained on another backbone: {backbone.name} does not have the weights that "
                f"it records for {self.backbone_name} (digest {backbone.digest}, not {self.backbone_digest}). "
                "Load it with the backbone that it was trained on."
            )

    def _read(self, backbone: Backbone, adapter: nn.Module | None) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """The adapter's weights and LoRA's."""
        own = read_matching(self.folder / WEIGHTS_FILE, adapter.state_dict() if adapter else {})
        path = self.folder / LORA_FOLDER / lora.WEIGHTS_FILE
        return own, read_matching(path, lora.get_weights(backbone)) if self.has_lora else {}


def _mend(folder: Path) -> str:
    if (folder / RUN_FILE).is_file():
        return UNFINISHED
    if inner := min(folder.glob(f"*/{CONFIG_FILE}"), default=None):
        return f"Did you mean {inner.parent}?"
    return "Check the path. A plain model loads with from_backbone."


def read_matching(path: Path, expected: Mapping[str, Tensor]) -> dict[str, Tensor]:
    weights, _ = read_tensors(path)
    require_same_shapes(path, *({name: tuple(each[name].shape) for name in each} for each in (weights, expected)))
    return weights


def _new_parameters(backbone: Backbone, adapter: nn.Module | None) -> list[Tensor]:
    return [*(adapter.parameters() if adapter else ()), *lora.parameters(backbone)]


def _cast(weights: Mapping[str, Tensor], dtype: torch.dtype | None) -> dict[str, Tensor]:
    return {name: weight.to(dtype) if weight.is_floating_point() else weight for name, weight in weights.items()}


def save_checkpoint(
    folder: Path,
    config: CamvrConfig,
    backbone: Backbone,
    adapter: nn.Module | None,
    encoders: Encoders | None,
    *,
    is_main_process: bool = True,
    holds_backbone: bool = False,
    dtype: torch.dtype | None = None,
) -> None:
    """Under ZeRO-3 every process must call this, and the main one writes."""
    if is_main_process:
        # The configuration goes first and comes back last, so a save that is cut short never loads as a mixture.
        (folder / CONFIG_FILE).unlink(missing_ok=True)
    if backbone.unfrozen:
        backbone_weights.save(folder / backbone_weights.FOLDER, backbone, is_main_process=is_main_process)
    with gathered(_new_parameters(backbone, adapter)):
        if not is_main_process:
            return
        write_tensors(folder / WEIGHTS_FILE, _cast(adapter.state_dict() if adapter else {}, dtype))
        if lora_config := lora.get_config(backbone):
            write_tensors(folder / LORA_FOLDER / lora.WEIGHTS_FILE, _cast(lora.get_weights(backbone), dtype))
            lora_config.save_pretrained(str(folder / LORA_FOLDER))
    name, revision = (_HERE, None) if holds_backbone else (backbone.name, backbone.revision)
    changes = {"unfrozen": backbone.unfrozen, "load_in_4bit": backbone.is_4bit}
    header = {
        "format_version": STORED_VERSION if isinstance(config, StoredConfig) else FORMAT_VERSION,
        "camvr_version": __version__,
        "backbone": {"name": name, "revision": revision, "digest": backbone.digest, **changes},
        "lora": lora_config is not None,
        **({"encoders": encoders.identity()} if encoders else {}),
    }
    summary = "A dialogue memory and a visual focus, with what was trained beside them, for"
    card = {"task": "image-text-to-text", "summary": summary, "base": backbone.name, "usage": _USAGE}
    write_card(folder, **card, settings=config.to_dict())
    write_json(folder / CONFIG_FILE, header | config.to_dict())
