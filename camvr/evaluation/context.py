"""What a model is given of a dialogue's past: its memory, or one of the controls."""

import re
from dataclasses import dataclass

from camvr.dialogue.config import CamvrConfig
from camvr.errors import InputError


@dataclass(frozen=True)
class Context:
    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"memory|none|swapped|full|window:[0-9]{1,9}", self.name):
            raise InputError(f"--context must be memory, none, swapped, window:K or full, not '{self.name}'.")

    @classmethod
    def of(cls, config: CamvrConfig) -> "Context":
        """The one that this model has in a chat."""
        if config.use_memory:
            return cls("memory")
        return cls({None: "full", 0: "none"}.get(config.history_window, f"window:{config.history_window}"))

    @property
    def uses_memory(self) -> bool:
        return self.name in ("memory", "swapped")

    @property
    def text_window(self) -> int | None:
        """Without memory, how many of the latest turns the decoder gets as text; None is all."""
        return None if self.name == "full" else int(self.name.partition(":")[2] or 0)

    def window(self, config: CamvrConfig) -> int | None:
        return config.history_window if self.uses_memory else self.text_window

    def check(self, config: CamvrConfig, dialogues: int) -> None:
        if self.uses_memory and not config.use_memory:
            raise InputError(f"--context {self.name} needs a model with a memory. Use none, window:K or full.")
        if self.name == "swapped" and dialogues < 2:
            raise InputError("--context swapped takes the memory of another dialogue, so it needs at least two.")
