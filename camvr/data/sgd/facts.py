"""Follows a slot through a dialogue, to find what the user surely said of it, or surely did not."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from camvr.data.formats.fields import words
from camvr.data.sgd.annotations import Frame, Slot, Source

# Why a slot that the dialogue fills is not asked about.
DOUBTS = (
    "yes_or_no",  # its value does not read as an answer
    "dontcare",  # nor does this one
    "not_from_user",  # the system proposed the value, or it was carried over from another task
    "paraphrased",  # the user's words do not have the value
    "reversed",  # the words contradict the label, as when a destination follows "from"
    "repeated",  # the user gave one value in two turns, so either would do as the evidence
    "overridden",  # the published state later holds a value that the user did not say
    "new_request",  # the second value belongs to another booking or look-up, and takes nothing back
)

_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_OTHER_FORM = {word: str(number) for number, word in enumerate(_NUMBERS)} | {
    str(number): word for number, word in enumerate(_NUMBERS)
}
_CORRECTING = {"NEGATE", "REQUEST_ALTS", "NOTIFY_FAILURE"}
_LOOK_UPS = {"GetWeather", "CheckBalance", "GetEvents"}  # "And in Paris?" takes nothing back
# Crowd workers sometimes turned a trip round. For slots' names, the words before a value that show it.
_OTHER_WAY = {
    "destination.*|to|to_.*": "from",
    "origin.*|from|from_.*": "to",
    "return_date": "(?:leav|depart)[a-z]*(?: on)?(?: the)?",
}
_FIGURE = re.compile(r"[\d.:-]+")  # the canonical form of a count, a sum, a date or a time


class Value(NamedTuple):
    turn: int  # from 0
    spellings: Sequence[str]  # the user's own first


class _Statement(NamedTuple):
    place: int  # among the service's frames
    spelt: str
    canonical: str


def with_numbers(spellings: Iterable[str]) -> list[str]:
    """Each once, whatever its case, and small numbers both as digits and as words."""
    forms: dict[str, str] = {}
    for spelling in spellings:
        for form in (spelling, _OTHER_FORM.get(spelling.casefold(), spelling)):
            forms.setdefault(form.casefold(), form)
    return list(forms.values())


def found_in(text: str, spellings: Iterable[str]) -> str | None:
    """The first of `spellings` that `text` has."""
    whole = words(text)
    return next((spelling for spelling in spellings if words(spelling) in whole), None)


def is_yes_or_no(slot: Slot) -> bool:
    return {option.casefold() for option in slot.options} == {"true", "false"}


def is_filled(frames: Sequence[Frame], slot: Slot) -> bool:
    """By either speaker, or from another service."""
    return any(
        slot.name in frame.state or any(act.slot == slot.name and act.values for act in frame.acts) for frame in frames
    )


def _statements(frames: Sequence[Frame], slot: Slot, *, by_user: bool) -> list[_Statement]:
    return [
        _Statement(place, spelt, canonical)
        for place, frame in enumerate(frames)
        for act in frame.acts
        if frame.by_user == by_user and act.slot == slot.name and (act.name == "INFORM" or not by_user)
        for spelt, canonical in act.values
    ]


def _as_said(source: Source, frame: Frame, slot: Slot, statement: _Statement) -> str | None:
    """None if the user put it in other words, as in "a medium-sized car" for Standard."""
    if slot.options:  # these have no spans
        return found_in(source.turns[frame.turn][0], with_numbers([statement.spelt]))
    return statement.spelt if (slot.name, statement.spelt) in frame.spans else None


def _is_reversed(utterance: str, slot: Slot, said: str) -> bool:
    leads = (lead for names, lead in _OTHER_WAY.items() if re.fullmatch(names, slot.name))
    return any(re.search(f" {lead}{re.escape(words(said))}", words(utterance)) for lead in leads)


def _is_change(frames: Sequence[Frame]) -> bool:
    """For the frames from one value to the next."""
    acts = {act.name for frame in frames[1:] for act in frame.acts}
    if "NOTIFY_SUCCESS" in acts or frames[0].intent in _LOOK_UPS:
        return False
    return frames[0].intent == frames[-1].intent or bool(acts & _CORRECTING)


def _is_held(frames: Sequence[Frame], slot: Slot, spellings: Sequence[str]) -> bool:
    known = {spelling.casefold() for spelling in spellings}
    states = (frame.state.get(slot.name, ()) for frame in frames if frame.by_user)
    return all(known.intersection(map(str.casefold, state)) for state in states)


def history(source: Source, slot: Slot) -> list[Value] | str:
    """The values that the user gave a filled slot, in order; or one of `DOUBTS`."""
    frames = source.frames[slot.service]
    told, offered = (_statements(frames, slot, by_user=by_user) for by_user in (True, False))
    if is_yes_or_no(slot):
        return "yes_or_no"
    if any(statement.canonical.casefold() in ("dontcare", "none") for statement in told):
        return "dontcare"
    if not told or any(offer.place < told[-1].place and offer.canonical == told[-1].canonical for offer in offered):
        return "not_from_user"
    if len({statement.canonical for statement in told}) < len(told):
        return "repeated"
    if not all(_is_change(frames[old.place : new.place + 1]) for old, new in pairwise(told)):
        return "new_request"
    values = []
    for statement, end in zip(told, [*(later.place for later in told[1:]), len(frames)], strict=True):
        frame = frames[statement.place]
        if (said := _as_said(source, frame, slot, statement)) is None:
            return "paraphrased"
        if _is_reversed(source.turns[frame.turn][0], slot, said):
            return "reversed"
        echoes = [offer.spelt for offer in offered if offer.canonical == statement.canonical]
        spellings = with_numbers([said, *echoes, statement.canonical])
        if not _is_held(frames[statement.place : end], slot, spellings):
            return "overridden"
        values.append(Value(frame.turn, spellings))
    return values


def _labelled_values(source: Source) -> Iterator[tuple[str, str, str, str]]:
    """Each with its service and slot, as it was spelt, and in its canonical form."""
    for service, frames in source.frames.items():
        for act in (act for frame in frames for act in frame.acts if act.slot not in ("intent", "count")):
            yield from ((service, act.slot, *value) for value in act.values if value[1] != "dontcare")


def _figure_shape(canonical: str) -> str:
    return re.sub(r"\d+", "0", canonical)


class KnownValues:
    """What each slot is filled with anywhere in a split, to make sure that an unlabelled one is not in the words."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self._spellings: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._figures: dict[tuple[str, str], set[str]] = defaultdict(set)
        for service, slot, spelt, canonical in (value for source in sources for value in _labelled_values(source)):
            self._spellings[service, slot].update(map(words, with_numbers([spelt, canonical])))
            if _FIGURE.fullmatch(canonical):
                self._figures[service, slot].add(_figure_shape(canonical))

    def may_be_said(self, slot: Slot, source: Source, joined: str) -> bool:
        """`joined` has the `words` of the whole dialogue. Every task has figures, so those count only in `source`."""
        key = slot.service, slot.name
        spellings = self._spellings[key] | set(map(words, with_numbers(slot.options)))
        if not spellings:  # there is nothing to look for
            return True
        shapes = self._figures[key] | {_figure_shape(option) for option in slot.options if _FIGURE.fullmatch(option)}
        text = words(source.text()) if shapes else joined
        has_like_figure = any(_figure_shape(canonical) in shapes for *_, canonical in _labelled_values(source))
        return has_like_figure or any(spelling in text for spelling in spellings)
