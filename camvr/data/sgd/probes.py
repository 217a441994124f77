"""Asks about the values of one part of a joined dialogue. The wordings are model-written.

A question names the task, and the slot by the schema's description of it. Its first reference is the user's own
spelling, and the others are the system's and the canonical one. Most changes come within three turns of the first
value, and an `outdated` probe's second value can read more as a further search than as a change.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from camvr.data.formats.annotations import NOT_MENTIONED
from camvr.data.formats.dialogues import Turn
from camvr.data.sgd.annotations import Schema, Slot, Source
from camvr.data.sgd.facts import DOUBTS, KnownValues, Value, found_in, history, is_filled, is_yes_or_no

SYSTEM = (
    "You help the user with searches and bookings. When asked what the user said earlier, answer in a few words. "
    f'If the user never said it, answer "{NOT_MENTIONED[0]}".'
)

# One set for values given, changed and never given, so that the wording does not tell which it is.
LATEST = (
    "For {task}, what did I settle on as {slot}?",
    "About {task}: what did I ask for in the end as {slot}?",
    "Remind me, for {task}, what was my final word on {slot}?",
    "Going back to {task}, what do you have from me now as {slot}?",
    "What did I last tell you about {slot}, for {task}?",
    "When we talked about {task}, what did I end up giving as {slot}?",
)
EARLIER = (
    "For {task}, what did I give as {slot} before I changed it?",
    "About {task}: what did I ask for at first as {slot}?",
    "Remind me, for {task}, what did I originally say for {slot}?",
    "Going back to {task}, I changed my mind about {slot}. What had I said before?",
    "What did I first tell you about {slot}, for {task}?",
    "When we talked about {task}, what did I start out with as {slot}?",
)

KINDS = ("given", "changed", "outdated", "never_given")
# Why a slot is not asked about. The report counts each as `left_out_` and its name.
LEFT_OUT = (
    *DOUBTS,
    "two_like_services",  # its published dialogue has two services of one topic
    "changed_twice",  # it has several earlier values, so `outdated` alone is left out
    "may_be_said",  # it is never labelled, but a value that it has elsewhere in the split is in the text
    "answer_in_question",
    "not_sampled",  # its published dialogue already has enough questions of that kind
)

_MOST = {"given": 2, "never_given": 1}  # for one source; changes are rare, and all are asked about
_TASKS = {
    "Alarm": "the alarm",
    "Banks": "my banking",
    "Buses": "the bus trip",
    "Calendar": "my calendar",
    "Events": "the event I wanted to go to",
    "Flights": "the flight",
    "Homes": "my search for a home",
    "Hotels": "the hotel",
    "Hotels_2": "the house to stay in",
    "Media": "the movie to watch online",
    "Messaging": "sharing my location",
    "Movies": "the movie search",
    "Movies_1": "the movie at the theater",
    "Music": "the music I wanted to hear",
    "Payment": "the payment",
    "RentalCars": "the rental car",
    "Restaurants": "the restaurant",
    "RideSharing": "the cab ride",
    "Services_1": "the hair salon",
    "Services_2": "the dentist",
    "Services_3": "the doctor",
    "Services_4": "the therapist",
    "Trains": "the train trip",
    "Travel": "the attractions to visit",
    "Weather": "the weather forecast",
}
# In place of descriptions that mislead, or that do not fit into a sentence.
_PLAINER = {
    "Area where user wants to search for a therapist": "city to search in",
    "Category of the content": "genre of the movie",
    "Celebs acting in the movie": "actor in the movie",
    "Collection of the song": "album of the song",
    "How many stops the route has": "kind of route",
    "Language to use for subtitles (or None for no subtitles)": "language of the subtitles",
    "Number of bathroom in the property": "number of bathrooms in the property",
    "Number of seats to find event tickets for": "number of tickets",
    "Number of passengers to find flight seats for": "number of passengers",
    "Place or name of the media player to play the song selected": "place to play the song",
    "Subcategory of event, either a music genre or sport name": "music genre or sport",
    "The account type of the recipient whom the user is transfering money to": "account type of the recipient",
    "The account type of the user": "type of my own account",
    "The company that provides air transport services": "airline",
    "The sport or music subcategory": "music genre or sport",
    "The user's account type": "type of my own account",
    "Type of the movie": "genre of the movie",
    "Type of the music": "genre of the music",
    "Whether to buy or rent a property": "kind of deal on the property",
}
# A question that names one of these could be taken to mean the other.
_ALIKE = {"Media": "Movies", "Payment": "Banks", "Calendar": "Events"}


def domain(service: str) -> str:
    return re.sub(r"_\d+$", "", service)


def topic(service: str) -> str:
    return _ALIKE.get(domain(service), domain(service))


def _question(wording: str, slot: Slot) -> str:
    task = _TASKS.get(slot.service) or _TASKS.get(domain(slot.service)) or f"the {domain(slot.service)} task"
    phrase = re.sub(r"^[Tt]he ", "", _PLAINER.get(slot.description, slot.description)).rstrip(".")
    return wording.format(task=task, slot=f"the {phrase[:1].lower()}{phrase[1:]}")


@dataclass(frozen=True)
class Asker:
    schema: Schema
    known: KnownValues
    rng: Random
    counts: Counter[str]

    def probes(self, source: Source, start: int, joined: str) -> list[Turn]:
        """`start` is the number of the source's first turn, and `joined` has the `words` of the whole dialogue."""
        found = [turn for slot in self._slots(source) for turn in self._about(slot, source, start, joined)]
        kept = []
        for kind in KINDS:
            of_kind = [turn for turn in found if turn.kind == kind]
            kept += self.rng.sample(of_kind, min(len(of_kind), _MOST.get(kind, len(of_kind))))
        self._leave_out("not_sampled", len(found) - len(kept))
        return kept

    def _leave_out(self, reason: str, count: int = 1) -> None:
        self.counts[f"left_out_{reason}"] += count

    def _slots(self, source: Source) -> Iterator[Slot]:
        topics = Counter(map(topic, source.frames))
        for service in source.frames:
            if topics[topic(service)] == 1:
                yield from self.schema[service]
            else:
                self._leave_out("two_like_services", len(self.schema[service]))

    def _about(self, slot: Slot, source: Source, start: int, joined: str) -> Iterator[Turn]:
        if is_filled(source.frames[slot.service], slot):
            if isinstance(values := history(source, slot), str):
                self._leave_out(values)
            else:
                yield from self._about_values(slot, [Value(start + turn, spellings) for turn, spellings in values])
        elif is_yes_or_no(slot):
            self._leave_out("yes_or_no")
        elif self.known.may_be_said(slot, source, joined):
            self._leave_out("may_be_said")
        else:
            yield from self._ask("never_given", slot, NOT_MENTIONED, [])

    def _about_values(self, slot: Slot, values: Sequence[Value]) -> Iterator[Turn]:
        *old, new = values
        if not old:
            yield from self._ask("given", slot, new.spellings, [new.turn])
            return
        stale = {"stale_turns": [value.turn for value in old], "stale_values": [value.spellings[0] for value in old]}
        yield from self._ask("changed", slot, new.spellings, [new.turn], **stale)
        if len(old) == 1:
            yield from self._ask("outdated", slot, old[0].spellings, [old[0].turn], changed_at=new.turn)
        else:  # "at first" and "before" would differ
            self._leave_out("changed_twice")

    def _ask(self, kind: str, slot: Slot, answers: Sequence[str], needs: list[int], **extra: Any) -> Iterator[Turn]:
        text = _question(self.rng.choice(EARLIER if kind == "outdated" else LATEST), slot)
        if found_in(text, answers):
            self._leave_out("answer_in_question")
        else:
            extra = {"service": slot.service, "slot": slot.name, **extra}
            yield Turn(text, answers, depends_on=needs, kind=kind, extra=extra, probe=True)
