"""All that a dialogue carries from one turn to the next."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from torch import Tensor

from camvr.backbones import Exchange
from camvr.backbones.prompt import Thread
from camvr.dialogue.memory.slots import Memory
from camvr.dialogue.stored.records import StoredMemory
from camvr.plumbing.errors import InputError, check_format_version
from camvr.plumbing.files import StrPath
from camvr.plumbing.tensors import read_tensors, write_tensors

FORMAT_VERSION = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class DialogueState:
    """A value: nothing changes it, so a dialogue can branch, be stored, and go on in another process."""

    model_id: str  # the fingerprint of the model that made it
    memory: Memory | StoredMemory | None = None  # None with memory off
    grids: tuple[Tensor, ...] = ()  # (H, W, G) for each image in view
    sizes: tuple[tuple[int, int], ...] = ()  # their widths and heights; a state of 0.1.0 has none
    history: tuple[Exchange, ...] = ()  # the turns within history_window
    turns: int = 0  # how many are done
    image_turn: int = 0  # how many were done when the images arrived
    system: str | None = None  # the system prompt, which the decoder gets on every turn
    thread: Thread = field(default_factory=Thread)  # not stored

    def __repr__(self) -> str:
        return f"DialogueState(turns={self.turns}, images={len(self.grids)}, model_id={self.model_id!r})"

    def parts(self) -> Iterator[tuple[object, int]]:
        """What takes room, with its bytes. The states of one dialogue share most of it."""
        yield from ((grid, grid.nbytes) for grid in self.grids)
        yield from self.memory.parts() if self.memory else ()

    def to(self, device: torch.device, dtype: torch.dtype) -> "DialogueState":
        """With its images' grids there. One that is there already stays the same object, so its cache holds."""
        memory, grids = self.memory, tuple(grid.to(device, dtype) for grid in self.grids)
        return replace(self, grids=grids, memory=memory and memory.to(device, dtype, grids))

    def save(self, path: StrPath) -> None:
        """Write one safetensors file."""
        tensors, slots = self.memory.stored() if self.memory else ({}, None)
        tensors |= {f"grid.{index}": grid for index, grid in enumerate(self.grids)}
        header = {
            "format_version": FORMAT_VERSION,
            "model_id": self.model_id,
            "sizes": self.sizes,
            "history": self.history,
            "turns": self.turns,
            "image_turn": self.image_turn,
            "system": self.system,
            "slots": slots,
        }
        write_tensors(Path(path), tensors, {"camvr_state": json.dumps(header)})

    @classmethod
    def load(cls, path: StrPath) -> "DialogueState":
        tensors, metadata = read_tensors(Path(path))
        tensors = {name: tensor.clone() for name, tensor in tensors.items()}  # unaligned, they would round otherwise
        try:
            header = json.loads(metadata["camvr_state"])
            check_format_version(header["format_version"], FORMAT_VERSION, path)
            grids = tuple(tensors[f"grid.{index}"] for index in range(sum(key.startswith("grid.") for key in tensors)))
            slots = header.get("slots")
            return cls(
                model_id=header["model_id"],
                memory=Memory.restored(tensors, slots, grids) if slots else StoredMemory.restored(tensors),
                grids=grids,
                sizes=tuple((width, height) for width, height in header.get("sizes", ())),
                history=tuple(Exchange(*exchange) for exchange in header["history"]),
                turns=header["turns"],
                image_turn=header["image_turn"],
                system=header.get("system"),
            )
        except InputError:
            raise
        except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{path}: is not a dialogue state. Give a file from DialogueState.save.") from error
