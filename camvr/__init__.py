"""A fixed-size dialogue memory (VCMU) and a context-driven visual focus (AVFG) for vision-language models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from camvr.errors import InputError

if TYPE_CHECKING:
    from camvr.dialogue.config import CamvrConfig
    from camvr.dialogue.model import CamvrModel, Reply
    from camvr.dialogue.state import DialogueState

__version__ = "0.1.0"
__all__ = ["CamvrConfig", "CamvrModel", "DialogueState", "InputError", "Reply"]

# Imported on first use, so that `import camvr` does not pay for torch.
_HOMES = {"CamvrConfig": "config", "CamvrModel": "model", "Reply": "model", "DialogueState": "state"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'camvr' has no attribute {name!r}")
    return getattr(import_module(f"camvr.dialogue.{_HOMES[name]}"), name)
