"""What other tools call each thing."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from camvr.plumbing.errors import InputError


def _aliases(**names: str) -> dict[str, str]:
    return {alias: name for name, others in names.items() for alias in (name, *others.split())}


_IMAGE = "images image_path image_paths image_file image_url img picture photo"
_DIALOGUE = "dialog_id conversation_id chat_id session_id"

RECORD_KEYS = _aliases(
    turns="", messages="conversations conversation", image=_IMAGE, system="system_prompt", id="", caption=""
)
MESSAGE_KEYS = _aliases(role="from speaker", content="value text message", image=_IMAGE, human="user", assistant="gpt")
ROW_KEYS = _aliases(
    dialogue_id=_DIALOGUE,
    id="",
    turn="turn_id turn_number turn_index round round_id",
    question="prompt query user human",
    answer="response assistant gpt reply",
    answers="references",
    image=_IMAGE,
    choices="options",
    system="system_prompt",
    **dict.fromkeys(("caption", "depends_on", "kind", "instruction_id"), ""),
)
CONTEXT_KEYS = ("system", "caption")
EXCHANGE_KEYS = ("instruction", "input", "output", "completion", "history")
ROLES = _aliases(user="human", assistant="gpt bot model", system="developer")


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """`Dialogue ID`, `dialogueId` and `dialogue-id` are all `dialogue_id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return "_".join(re.findall(r"[^\W_]+", spaced.lower()))


def sort_keys(record: Any, aliases: Mapping[str, str], where: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values that camvr knows, under its own names, and the others. Null is the same as absent."""
    if not isinstance(record, dict):
        raise InputError(f"{where}: must be one JSON object, {{...}}, not {record!r:.40}.")
    known: dict[str, Any] = {}
    extra: dict[str, Any] = {}
    spelled: dict[str | None, str] = {}
    for key, value in record.items():
        name = aliases.get(key.strip().lower()) or aliases.get(folded(key))
        if value is None or (name == "image" and value in ("", [])):
            continue
        if name is None:
            extra[key] = value
        elif known.setdefault(name, value) != value:
            raise InputError(f"{where}: has both '{spelled[name]}' and '{key}', which mean the same. Keep one.")
        spelled[name] = key
    return known, extra
