"""A checkpoint's model card."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from camvr import __version__
from camvr.files import write_text

CARD_FILE = "README.md"

_OWN_CARD = "<!-- camvr writes this card anew with each save. Delete this line to keep your edits. -->"


def is_hub_id(name: str) -> bool:
    return name.count("/") == 1 and not Path(name).is_absolute() and not Path(name).exists()


def write_card(folder: Path, *, task: str, summary: str, base: str, usage: str, settings: Mapping[str, Any]) -> None:
    """A card that someone has written or adopted stays. `base` is named only if it is on the Hub."""
    if (path := folder / CARD_FILE).exists() and _OWN_CARD not in path.read_text("utf-8", errors="replace"):
        return
    is_public = is_hub_id(base)
    lines = [
        *("---", "library_name: camvr", f"pipeline_tag: {task}", "tags: [camvr]"),
        *([f"base_model: {json.dumps(base)}"] if is_public else []),
        *("---", _OWN_CARD, "", "# A camvr checkpoint", ""),
        f"{summary}{f' `{base}`' if is_public else ' a local model'}, whose licence applies to it too. "
        f"Saved by camvr {__version__}.",
        *("", "```python", usage, "```", "", "| Setting | Value |", "|---|---|"),
        *(f"| `{key}` | `{json.dumps(value)}` |" for key, value in settings.items()),
    ]
    write_text(path, "\n".join(lines) + "\n")
