"""A fixed-size dialogue memory (VCMU) and a context-driven visual focus (AVFG) for vision-language models."""

from typing import TYPE_CHECKING

from camvr.errors import InputError
from camvr.exports import on_first_use

if TYPE_CHECKING:
    from camvr.dialogue.config import CamvrConfig
    from camvr.dialogue.model import CamvrModel, Reply
    from camvr.dialogue.state import DialogueState
    from camvr.retrieval.composed import composed_search
    from camvr.retrieval.index import ImageIndex, build_index
    from camvr.retrieval.maqiu import MaqiuConfig, MaqiuModel, SearchState
    from camvr.retrieval.reasoning import open_reasoner

__version__ = "0.1.0"
__all__ = [
    "CamvrConfig",
    "CamvrModel",
    "DialogueState",
    "ImageIndex",
    "InputError",
    "MaqiuConfig",
    "MaqiuModel",
    "Reply",
    "SearchState",
    "build_index",
    "composed_search",
    "open_reasoner",
]

# Imported on first use, so that `import camvr` does not pay for torch.
_HOMES = {
    "dialogue.config": ("CamvrConfig",),
    "dialogue.model": ("CamvrModel", "Reply"),
    "dialogue.state": ("DialogueState",),
    "retrieval.composed": ("composed_search",),
    "retrieval.index": ("ImageIndex", "build_index"),
    "retrieval.maqiu": ("MaqiuConfig", "MaqiuModel", "SearchState"),
    "retrieval.reasoning": ("open_reasoner",),
}
__getattr__ = on_first_use(__name__, _HOMES)
