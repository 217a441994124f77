"""The checkpoint folder: `camvr_config.json`, the adapter's safetensors, and `lora/` and `backbone/` if trained."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig
from torch import Tensor, nn

from camvr.backbones import Backbone, tiny
from camvr.backbones.parts import parameters_of, part_names
from camvr.backbones.placement import read_weight, write_weight
from camvr.dialogue import lora
from camvr.dialogue.config import SHIPPED, CamvrConfig
from camvr.dialogue.memory.encoders import Encoders
from camvr.dialogue.memory.unit import MemoryUnit
from camvr.dialogue.stored.records import StoredConfig
from camvr.plumbing.checkpoints import CheckpointFormat
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath
from camvr.plumbing.settings import from_mapping
from camvr.plumbing.sharding import gathered, shape_of
from camvr.plumbing.tensors import open_tensors, read_tensors, require_same_shapes, require_same_weights, write_tensors

STORED_VERSION = 2  # the last of the models before today's
CONFIG_FILE = "camvr_config.json"
WEIGHTS_FILE = "camvr_model.safetensors"
LORA_FOLDER, BACKBONE_FOLDER = "lora", "backbone"
SHIPPED_FOLDER = Path(__file__).parent / "shipped"

_HERE = "."  # as a backbone's name: the checkpoint's own folder
_VCMU_PREFIX = "vcmu."
_SHARDS, _SHARD_BYTES = "weights-*.safetensors", 2 * 2**30  # of the unfrozen weights, in BACKBONE_FOLDER
_USAGE = """from camvr import CamvrModel

model = CamvrModel.from_pretrained("this folder, or its Hub id")
first = model.chat("What is on the table?", image="kitchen.jpg")
print(model.chat("What colour is it?", state=first.state).text)"""

FORMAT: CheckpointFormat = CheckpointFormat(
    title="a camvr checkpoint",
    mend="Check the path. A plain model loads with from_backbone.",
    version=3,
    config_file=CONFIG_FILE,
    weights_file=WEIGHTS_FILE,
    folders=(LORA_FOLDER, BACKBONE_FOLDER),
    task="image-text-to-text",
    summary="A dialogue memory and a visual focus, with what was trained beside them, for",
    usage=_USAGE,
)

logger = logging.getLogger(__name__)


def _save_unfrozen(folder: Path, backbone: Backbone, *, is_main_process: bool) -> None:
    """The pretrained weights that training changed, gathered one at a time."""
    if is_main_process:
        for stale in folder.glob(_SHARDS):
            stale.unlink()
    parameters = parameters_of(backbone, backbone.unfrozen)
    pending: dict[str, Tensor] = {}
    for count, (name, parameter) in enumerate(parameters.items(), start=1):
        with gathered([parameter]):
            if is_main_process:
                pending[name] = read_weight(backbone.model, name).to("cpu", copy=True)
        if pending and (count == len(parameters) or sum(weight.nbytes for weight in pending.values()) > _SHARD_BYTES):
            write_tensors(folder / f"weights-{count:05d}.safetensors", pending)
            pending = {}


def _restore_unfrozen(folder: Path, backbone: Backbone, parts: tuple[str, ...]) -> None:
    parameters, homes, shapes = parameters_of(backbone, parts), {}, {}
    for path in sorted(folder.glob(_SHARDS)):
        with open_tensors(path) as file:
            for name in file.offset_keys():
                homes[name], shapes[name] = path, tuple(file.get_slice(name).get_shape())
    if not all(parameter.is_floating_point() for parameter in parameters.values()):
        raise InputError(
            f"{folder}: these trained weights cannot be put into a quantised model. "
            "Run `camvr export` on the checkpoint, and load its result that way."
        )
    require_same_shapes(folder, shapes, {name: shape_of(parameter) for name, parameter in parameters.items()})
    for name, parameter in parameters.items():
        with gathered([parameter], modify=True), open_tensors(homes[name]) as file:
            write_weight(backbone.model, name, file.get_tensor(name))
    backbone.unfrozen = part_names([*backbone.unfrozen, *parts])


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
        folder, version, values = FORMAT.open(name, revision, **hub)
        path, encoders = folder / CONFIG_FILE, values.pop("encoders", {})
        kind = StoredConfig if version <= STORED_VERSION else CamvrConfig
        try:
            backbone, has_lora = values.pop("backbone"), values.pop("lora")
            identity = str(backbone["name"]), backbone["revision"], backbone["digest"]
        except (KeyError, TypeError) as error:
            raise InputError(f"{path}: needs 'lora', and 'backbone' with a name, a revision and a digest.") from error
        if is_here := identity[0] == _HERE:
            identity = str(name), revision if Path(name).expanduser().is_dir() else folder.name, identity[2]
        changes = part_names(backbone.get("unfrozen", ())), bool(backbone.get("load_in_4bit"))
        named = filter(None, encoders.values()) if isinstance(encoders, dict) else [encoders]
        if not all(isinstance(one, dict) and "digest" in one for one in named):
            raise InputError(f"{path}: needs 'encoders' with a revision and a digest for each.")
        return cls(folder, from_mapping(kind, values, path), *identity, has_lora, *changes, is_here, encoders)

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
            _restore_unfrozen(self.folder / BACKBONE_FOLDER, backbone, self.unfrozen)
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
        own = _read_matching(self.folder / WEIGHTS_FILE, adapter.state_dict() if adapter else {})
        path = self.folder / LORA_FOLDER / lora.WEIGHTS_FILE
        return own, _read_matching(path, lora.get_weights(backbone)) if self.has_lora else {}


def _read_matching(path: Path, expected: Mapping[str, Tensor]) -> dict[str, Tensor]:
    weights, _ = read_tensors(path)
    require_same_weights(path, weights, expected)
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
    name, revision = (_HERE, None) if holds_backbone else (backbone.name, backbone.revision)
    changes, lora_config = {"unfrozen": backbone.unfrozen, "load_in_4bit": backbone.is_4bit}, lora.get_config(backbone)
    header = {
        **({"format_version": STORED_VERSION} if isinstance(config, StoredConfig) else {}),
        "backbone": {"name": name, "revision": revision, "digest": backbone.digest, **changes},
        "lora": lora_config is not None,
        **({"encoders": encoders.identity()} if encoders else {}),
    }
    with FORMAT.saving(folder, header, config.to_dict(), backbone.name, is_main_process):
        if backbone.unfrozen:
            _save_unfrozen(folder / BACKBONE_FOLDER, backbone, is_main_process=is_main_process)
        with gathered(_new_parameters(backbone, adapter)):
            if is_main_process:
                write_tensors(folder / WEIGHTS_FILE, _cast(adapter.state_dict() if adapter else {}, dtype))
            if is_main_process and lora_config:
                write_tensors(folder / LORA_FOLDER / lora.WEIGHTS_FILE, _cast(lora.get_weights(backbone), dtype))
                lora_config.save_pretrained(str(folder / LORA_FOLDER))


def vcmu_weights(checkpoint: Checkpoint) -> dict[str, Tensor]:
    """The trained part of the memory that no backbone owns: the encoder's head, the gate and the read."""
    weights, _ = read_tensors(checkpoint.folder / WEIGHTS_FILE)
    return {key.removeprefix(_VCMU_PREFIX): weight for key, weight in weights.items() if key.startswith(_VCMU_PREFIX)}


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
