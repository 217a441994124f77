"""What a model is given of a dialogue's past: its memory, or one of the controls."""

import re
from dataclasses import dataclass

from camvr.backbones.sentences import DEFAULT_SENTENCE_ENCODER
from camvr.dialogue.config import AUTO, CamvrConfig
from camvr.errors import InputError

_WITHOUT_MEMORY = "none, window:K, full, retrieval or oracle"


@dataclass(frozen=True)
class Context:
    name: str
    recall_tokens: int = CamvrConfig.recall_tokens  # the memory's budget, or retrieval's
    text_encoder: str = DEFAULT_SENTENCE_ENCODER

    def __post_init__(self) -> None:
        if not re.fullmatch(r"memory|none|swapped|full|retrieval|oracle|window:[0-9]{1,9}", self.name):
            raise InputError(f"--context must be memory, swapped, {_WITHOUT_MEMORY}, not '{self.name}'.")

    @classmethod
    def of(cls, config: CamvrConfig) -> "Context":
        """The one that this model has in a chat."""
        if config.recalls_sources and config.text_encoder != AUTO:
            return cls("memory", config.recall_tokens, config.text_encoder)
        if config.use_memory:
            return cls("memory")
        return cls({None: "full", 0: "none"}.get(config.history_window, f"window:{config.history_window}"))

    @property
    def uses_memory(self) -> bool:
        return self.name in ("memory", "swapped")

    @property
    def picks_turns(self) -> bool:
        return self.name in ("retrieval", "oracle")

    @property
    def text_window(self) -> int | None:
        """Without memory, how many of the latest turns the decoder gets as text; None is all."""
        return None if self.name == "full" else int(self.name.partition(":")[2] or 0)

    def window(self, config: CamvrConfig) -> int | None:
        return config.history_window if self.uses_memory else self.text_window

    def require_no_memory(self) -> None:
        if self.uses_memory:
            raise InputError(f"--context {self.name} needs a model with a memory. Use {_WITHOUT_MEMORY}.")

    def check(self, config: CamvrConfig, dialogues: int) -> None:
        if not config.use_memory:
            self.require_no_memory()
        if self.name == "swapped" and dialogues < 2:
            raise InputError("--context swapped takes the memory of another dialogue, so it needs at least two.")
