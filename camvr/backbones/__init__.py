"""One file for each model family. No other code knows a family's quirks."""

from camvr.backbones import version_check  # noqa: F401  (first, before an import that another version would break)
from camvr.backbones.base import Backbone
from camvr.backbones.loading import load_backbone
from camvr.backbones.prompt import Exchange, Prompt

__all__ = ["Backbone", "Exchange", "Prompt", "load_backbone"]
