"""Where a turn looked, and which slots it read and wrote."""

from collections.abc import Callable, Sequence
from typing import Any

from torch.nn import functional as F

from camvr.dialogue.config import CamvrConfig
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.recall import revisions
from camvr.dialogue.slots import Memory
from camvr.dialogue.state import DialogueState
from camvr.dialogue.turn import Reading
from camvr.serving.turns import Said

_MAX_GRID = 32
_WRITTEN_SHARE = 0.1  # of the largest change, since soft gates move every slot a little


def describe_focus(model: CamvrModel, turns: Sequence[Said], reading: Reading) -> dict[str, Any] | None:
    """The map over the first picture in view, and the turn, from 1, that brought that picture."""
    if not reading.maps:
        return None
    number = [number for number, turn in enumerate(turns, 1) if turn.pictures][-1 - reading.looked_back]
    size = turns[number - 1].pictures[0].upright_size()
    focus = model.backbone.focus_on_picture(reading.maps[0].float().cpu(), size)
    small = F.adaptive_avg_pool2d(focus[None], (min(focus.shape[0], _MAX_GRID), min(focus.shape[1], _MAX_GRID)))[0]
    return {"turn": number, "map": small.double().round(decimals=2).tolist()}


def describe_memory(
    config: CamvrConfig,
    sources: Callable[[DialogueState], list[tuple[int, str]]],
    read: Sequence[int],
    before: DialogueState,
    after: DialogueState,
) -> dict[str, Any] | None:
    """Slots are numbered as they stand after the turn. A vector has no text, and is read in part by every word."""
    if before.memory is None or after.memory is None:
        return None
    if not config.recalls_words:
        change = (after.memory.vectors - before.memory.vectors).norm(dim=-1)
        wrote = [{"slot": slot} for slot in (change > _WRITTEN_SHARE * change.max()).nonzero()[:, 0].tolist()]
        return {"slots": len(change), "held": len(change), "read": None, "wrote": wrote, "outdated": []}
    old, new = sources(before), sources(after)
    places = {source: slot for slot, source in enumerate(new)}
    held = [{"slot": slot, "turn": turn, "text": text} for slot, (turn, text) in enumerate(new)]
    revised = revisions(after.memory.links) if isinstance(after.memory, Memory) else {}
    return {
        "slots": config.memory_slots,
        "held": len(new),
        "read": [{"slot": places.get(old[slot]), "turn": old[slot][0], "text": old[slot][1]} for slot in read],
        "wrote": [one for one, (turn, _) in zip(held, new, strict=True) if turn > before.turns],
        "outdated": [
            held[slot] | {"by": new[later][0]} for slot, later in revised.items() if new[later][0] > new[slot][0]
        ],
    }
