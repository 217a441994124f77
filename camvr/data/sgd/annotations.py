"""Reads a split's folder: its schema, and its dialogues with what each utterance does."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from camvr.data.formats.annotations import Record, read_nested
from camvr.plumbing.errors import InputError

_ADVICE = "Give --annotations the folder of one split of SGD, which holds schema.json and dialogues_001.json."


class Slot(NamedTuple):
    service: str
    name: str
    description: str
    options: tuple[str, ...]  # of a categorical slot


class Act(NamedTuple):
    name: str
    slot: str
    values: Sequence[tuple[str, str]]  # each as it was spelt, and in its canonical form


class Frame(NamedTuple):
    """What one utterance does for one service."""

    turn: int  # from 0; a turn is the user's utterance and the system's reply
    by_user: bool
    acts: Sequence[Act]
    spans: Sequence[tuple[str, str]]  # each slot, and the words of the utterance that are marked as its value
    intent: str | None  # this and the state are the user's alone
    state: Mapping[str, Sequence[str]]


class Source(NamedTuple):
    """One published dialogue."""

    id: str
    turns: Sequence[tuple[str, str]]
    frames: Mapping[str, Sequence[Frame]]  # by service

    def text(self) -> str:
        return "\n".join(utterance for turn in self.turns for utterance in turn)


Schema = Mapping[str, Sequence[Slot]]  # by service, the slots that a user can fill


def _slots(service: Record) -> list[Slot]:
    intents = service.children("intents")
    filled = {
        name for intent in intents for name in (*intent.lines("required_slots"), *intent.child("optional_slots").values)
    }
    return [
        Slot(
            service.text("service_name"),
            slot.text("name"),
            slot.line("description"),
            tuple(slot.lines("possible_values")) if slot.flag("is_categorical") else (),
        )
        for slot in service.children("slots")
        if slot.text("name") in filled
    ]


def _act(action: Record) -> Act:
    spelt, canonical = action.lines("values"), action.lines("canonical_values")
    if len(spelt) != len(canonical):
        raise action.error("canonical_values", "as many as 'values'")
    return Act(action.text("act"), str(action.values.get("slot") or ""), list(zip(spelt, canonical, strict=True)))


def _span(span: Record, utterance: str) -> tuple[str, str]:
    start, end = (int(span.numbers(key, 1, "a place in the utterance")[0]) for key in ("start", "exclusive_end"))
    return span.text("slot"), " ".join(utterance[start:end].split())


def _frame(frame: Record, utterance: str, place: int) -> Frame:
    acts = [_act(action) for action in frame.children("actions")]
    if place % 2:
        return Frame(place // 2, False, acts, (), None, {})
    spans = [_span(span, utterance) for span in frame.children("slots")]
    state = frame.child("state")
    values = state.child("slot_values")
    held = {slot: values.lines(slot) for slot in values.values}
    return Frame(place // 2, True, acts, spans, state.text("active_intent"), held)


def _source(dialogue: Record, schema: Schema) -> Source:
    utterances = dialogue.children("turns")
    if not utterances or len(utterances) % 2:
        raise dialogue.error("turns", "pairs of a user's utterance and the system's")
    frames: dict[str, list[Frame]] = {}
    for place, utterance in enumerate(utterances):
        if utterance.text("speaker").upper() != (speaker := "SYSTEM" if place % 2 else "USER"):
            raise utterance.error("speaker", f"{speaker}, since the two take turns")
        for frame in utterance.children("frames"):
            if (service := frame.text("service")) not in schema:
                raise frame.error("service", "one of those in schema.json")
            frames.setdefault(service, []).append(_frame(frame, str(utterance.values.get("utterance")), place))
    lines = [utterance.line("utterance") for utterance in utterances]
    return Source(dialogue.id("dialogue_id"), list(zip(lines[::2], lines[1::2], strict=True)), frames)


def read_split(folder: Path) -> tuple[Schema, list[Source]]:
    if not (folder / "schema.json").is_file():
        raise InputError(f"{folder}: is not a folder with a schema.json. {_ADVICE}")
    services = read_nested(folder / "schema.json", "service_name", _ADVICE)
    schema = {service.text("service_name"): _slots(service) for service in services}
    sources: dict[str, Source] = {}
    for path in sorted(folder.glob("dialogues_*.json")):
        if not (dialogues := read_nested(path, "dialogue_id", _ADVICE)):
            raise InputError(f"{path}: holds no dialogues. Fetch it again, or remove it.")
        for dialogue in dialogues:
            source = _source(dialogue, schema)
            if sources.setdefault(source.id, source) is not source:
                raise dialogue.error("dialogue_id", "different from every other in the folder")
    if not sources:
        raise InputError(f"{folder}: holds no dialogues. {_ADVICE}")
    return schema, list(sources.values())
