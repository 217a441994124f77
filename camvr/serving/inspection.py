"""Where a turn looked, and which slots it read and wrote."""

from collections.abc import Iterable, Sequence
from typing import Any

from torch.nn import functional as F

from camvr.dialogue.model import CamvrModel
from camvr.dialogue.span_adapter import SpanAdapter
from camvr.dialogue.state import DialogueState
from camvr.dialogue.turn import Reading
from camvr.modules import NO_TOKEN
from camvr.serving.turns import Said

_MAX_GRID = 32
_WRITTEN_SHARE = 0.1  # of the largest change, since soft gates move every slot a little


def describe_focus(model: CamvrModel, turns: Sequence[Said], reading: Reading) -> dict[str, Any] | None:
    """The map over the first picture that the decoder got, and the turn, from 1, that brought that picture."""
    if not reading.maps:
        return None
    number = [number for number, turn in enumerate(turns, 1) if turn.pictures][-1 - reading.looked_back]
    size = turns[number - 1].pictures[0].upright_size()
    focus = model.backbone.focus_on_picture(reading.maps[0].float().cpu(), size)
    small = F.adaptive_avg_pool2d(focus[None], (min(focus.shape[0], _MAX_GRID), min(focus.shape[1], _MAX_GRID)))[0]
    return {"turn": number, "map": small.double().round(decimals=2).tolist()}


def describe_memory(
    model: CamvrModel, reading: Reading, before: DialogueState, after: DialogueState
) -> dict[str, Any] | None:
    """Slots are numbered as they stand after the turn. A vector has no text, and is read in part by every word."""
    if before.memory is None or after.memory is None:
        return None
    if not isinstance(adapter := model.adapter, SpanAdapter):
        change = (after.memory - before.memory).norm(dim=-1)
        wrote = [{"slot": slot} for slot in (change > _WRITTEN_SHARE * change.max()).nonzero()[:, 0].tolist()]
        return {"slots": len(change), "held": len(change), "read": None, "wrote": wrote}
    old, new = before.memory.to(after.memory), after.memory

    def spans(memory: Any, places: Iterable[int]) -> list[dict[str, Any]]:
        return [
            {
                "slot": next(iter((new == memory[place]).all(dim=1).nonzero()[:, 0].tolist()), None),
                "turn": int((slot := adapter.slots(memory[place])).turn) + 1,
                "text": model.backbone.decode(slot.ids[slot.ids != NO_TOKEN].tolist()),
            }
            for place in places
        ]

    slots = adapter.slots(new)
    written = (slots.held & (slots.turn == before.turns)).nonzero()[:, 0].flip(0).tolist()
    held = int(slots.held.sum())
    return {"slots": len(new), "held": held, "read": spans(old, reading.slots), "wrote": spans(new, written)}
