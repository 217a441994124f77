"""Chooses what the decoder gets of the past: all of it while it fits, and after that what the question needs."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from camvr.backbones import Exchange
from camvr.dialogue.config import CamvrConfig
from camvr.dialogue.memory.slots import Memory, Seen
from camvr.dialogue.memory.spans import LEFT_OUT, Ruler, Span, all_fit, excerpts, fill
from camvr.dialogue.memory.unit import Attention
from camvr.dialogue.memory.words import says_more
from camvr.modules.vcmu import Links

# Low, since the decoder can pass over a span that it does not need, but cannot make up one that it lacks.
LEAST_SPAN_SHARE = 0.02
LEAST_OF_BEST = 0.1  # of the best span's share
LEAST_OPENING = 0.3  # of a gate, for its span to count as revised
LEAST_OF_REVISER = 0.5  # a question that needs both spans divides its attention about evenly
LEAST_PICTURE_SHARE = 0.04


class Recalled(NamedTuple):
    turn: int  # from 1
    speaker: str  # "user" or "assistant"
    text: str


@dataclass(frozen=True)
class Recollection:
    """What the decoder gets of the past. It iterates over `recalled`."""

    recalled: tuple[Recalled, ...]
    picture_turns: tuple[int, ...]  # for each picture that it gets, the turn that brought it, from 1

    def __iter__(self) -> Iterator[Recalled]:
        return iter(self.recalled)

    def __len__(self) -> int:
        return len(self.recalled)


def by_speaker(turns: dict[int, Exchange]) -> tuple[Recalled, ...]:
    said = ((turn, *part) for turn, one in turns.items() for part in zip(("user", "assistant"), one, strict=True))
    return tuple(Recalled(turn + 1, speaker, text) for turn, speaker, text in said if text not in ("", LEFT_OUT))


class Room(NamedTuple):
    """What the backbone's context has left for the past."""

    tokens: int
    before: int  # the first turn that the decoder gets anyway
    wants_newest: bool  # the newest turn is not among those
    ruler: Ruler
    picture_tokens: Callable[[Tensor], int]


class Past(NamedTuple):
    slots: Sequence[int] = ()  # of the spans, in the order said
    pictures: Sequence[Seen] = ()  # beside those in view
    is_whole: bool = True

    def turns(self, memory: Memory) -> dict[int, Exchange]:
        return excerpts(memory.spans, self.slots)

    def tokens(self, memory: Memory) -> Counter[int]:
        """By turn."""
        counts = Counter[int]()
        for slot in self.slots:
            counts[memory.said[slot].span.turn] += memory.said[slot].span.tokens
        return counts


def _open_spans(memory: Memory, room: Room) -> list[Span]:
    spans = memory.spans
    return spans[: bisect_left(spans, room.before, key=lambda span: span.turn)]


def picture_label(numbers: Sequence[int]) -> str:
    return f"[Picture {', '.join(map(str, numbers))}]"


def whole_past(memory: Memory, config: CamvrConfig, room: Room) -> Past | None:
    """None unless it fits its budgets."""
    spans, pictures = _open_spans(memory, room), memory.earlier
    if len(pictures) > config.recall_pictures:
        return None
    left = room.tokens - sum(room.picture_tokens(one.grid) for one in pictures)
    return Past(range(len(spans)), pictures) if all_fit(spans, room.ruler, min(config.recall_tokens, left)) else None


def needed_past(attention: Attention, config: CamvrConfig, room: Room) -> Past:
    memory = attention.memory
    spans, is_about_all = _open_spans(memory, room), bool(attention.about_all > 0)
    label = room.ruler.text(picture_label([memory.pictures_shown])) + 1  # each picture may get its number
    pictures, left = [], room.tokens - label * len(memory.in_view)
    for picture in _wanted_pictures(memory, attention, is_about_all)[: config.recall_pictures]:
        if (cost := room.picture_tokens(picture.grid) + label) <= left - min(config.recall_tokens, room.tokens // 4):
            pictures.append(picture)
            left -= cost
    labels = label * (len(pictures) + len(memory.in_view)) if pictures else 0
    budget = max(0, min(config.recall_tokens - labels, left if pictures else room.tokens))
    pictures.sort(key=lambda one: one.number)
    if all_fit(spans, room.ruler, budget):
        return Past(range(len(spans)), pictures, is_whole=False)
    shares = attention.spans[1 : 1 + len(spans)].detach().exp().tolist()
    ranked = sorted(range(len(spans)), key=lambda slot: (shares[slot], slot), reverse=True)
    needed = _spread(spans, ranked, room.ruler, budget) if is_about_all else _needed(memory.links, ranked, shares)
    # The words that came with a picture give it a message of its own.
    turns = [span.turn for span in spans]
    captions = [turns.index(one.turn) for one in pictures if one.turn in turns]
    order = [*_newest(spans, budget, room.wants_newest), *needed[:1], *captions, *needed[1:]]
    order += _partly_revised(memory.links, spans, needed)
    return Past(sorted(fill(spans, order, room.ruler, budget)), pictures, is_whole=False)


def revisions(links: Links) -> dict[int, int]:
    """Each slot that a later span has revised, with the slot of the last that did."""
    later, places = (links.openings > LEAST_OPENING).nonzero(as_tuple=True)
    return dict(sorted(zip(links.slots[later, places].tolist(), later.tolist(), strict=True)))


def _revised_by(links: Links, slot: int) -> list[int]:
    return links.slots[slot][links.openings[slot] > LEAST_OPENING].tolist()


def _needed(links: Links, ranked: Sequence[int], shares: Sequence[float]) -> list[int]:
    """The best span and those near it, less any that a far better one revised: a small decoder takes the old value."""
    needed, floors = list[int](), dict[int, float]()
    for slot in ranked:
        if needed and shares[slot] < max(LEAST_SPAN_SHARE, LEAST_OF_BEST * shares[needed[0]]):
            break
        needed += [slot] * (shares[slot] >= floors.get(slot, 0))
        for revised in _revised_by(links, slot):
            floors.setdefault(revised, LEAST_OF_REVISER * shares[slot])
    return needed


def _partly_revised(links: Links, spans: Sequence[Span], needed: Sequence[int]) -> Iterator[int]:
    """What those spans revised, if it says more than they do: a new gate leaves the flight's number as it was."""
    for slot in needed:
        revised = [slot]
        for later in revised:  # which grows, along a chain of corrections
            revised += sorted(set(_revised_by(links, later)).difference(revised))
        yield from (one for one in revised[1:] if says_more(spans[one].question, spans[slot].question))


def _newest(spans: Sequence[Span], budget: int, is_wanted: bool) -> list[int]:
    """The turn that any remark may follow on from. Of one that would take over half the budget, its two ends."""
    slots = [slot for slot, span in enumerate(spans) if span.turn == spans[-1].turn] if is_wanted else []
    if sum(spans[slot].tokens for slot in slots) <= budget // 2:
        return slots
    return [slots[-1], slots[0]] if spans[slots[0]].tokens + spans[slots[-1]].tokens <= budget // 2 else slots[-1:]


def _spread(spans: Sequence[Span], ranked: Sequence[int], ruler: Ruler, budget: int) -> list[int]:
    """The best span of each stretch of the dialogue, with as many stretches as the budget holds, and then the rest."""
    cost = sum(span.tokens + ruler.per_turn for span in spans) / max(1, len(spans))
    stretches = max(1, int(budget / max(1.0, cost)) - 1)
    best = {slot * stretches // len(spans): slot for slot in reversed(ranked)}
    return [*sorted(best.values()), *ranked]


def _wanted_pictures(memory: Memory, attention: Attention, is_about_all: bool) -> list[Seen]:
    shares = zip(attention.pictures.detach().exp().tolist(), memory.earlier, strict=False)
    ranked = sorted(shares, key=lambda pair: pair[0], reverse=True)
    return [picture for share, picture in ranked if is_about_all or share >= LEAST_PICTURE_SHARE]
