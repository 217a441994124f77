"""All that differs between the run on a GPU and the run without one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from camvr.plumbing.files import read_json

ROOT = Path(__file__).parents[3]
SHAPES = {"13b": "llava-hf/llava-1.5-13b-hf", "7b": "Qwen/Qwen-VL-Chat"}
TINY_SHAPES = {"13b": "tiny:llava", "7b": "tiny:qwen-vl-chat"}
TINY_ENCODERS: dict[str, Any] = {"text_encoder": "tiny:sentences", "picture_encoder": "tiny:siglip"}


@dataclass(frozen=True)
class Setting:
    gpus: int
    work: Path  # what the parts share, which goes when the run ends

    @property
    def device(self) -> str:
        return "cuda:0" if self.gpus else "cpu"

    @property
    def shapes(self) -> dict[str, str]:
        return SHAPES if self.gpus else TINY_SHAPES

    @property
    def turns(self) -> int:
        """Of a training dialogue."""
        return 10 if self.gpus else 2

    @property
    def repeats(self) -> int:
        return 3 if self.gpus else 1

    @property
    def encoders_file(self) -> Path:
        return self.work / "encoders.json"

    @property
    def encoders(self) -> dict[str, Any]:
        """The settings that name the memory's encoders: those that `prepare` has fetched, or else tiny ones."""
        return read_json(self.encoders_file) if self.encoders_file.exists() else TINY_ENCODERS

    def backbone(self, size: str) -> Path:
        return self.work / size
