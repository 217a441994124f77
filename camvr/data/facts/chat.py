"""One chat: threads of a few turns each, shuffled together among idle talk, and then the questions on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from camvr.data.everyday.facts import Fact, correction, question, statement
from camvr.data.everyday.relations import RELATIONS
from camvr.data.everyday.small_talk import small_talk
from camvr.data.everyday.templates import fill, typed
from camvr.data.everyday.values import NAMES, sample_value
from camvr.data.facts import wording
from camvr.data.facts.topics import CHANGING, PAIRS, SEVERAL, STORIES, Story, Topic
from camvr.data.objects import wording as things
from camvr.data.objects.photos import Photo
from camvr.data.records import Turn

_WORDS = sorted({value for topic in SEVERAL for value in topic.values})
_OWNERS = ("I", "my son", "my daughter", "my sister", "my brother", "my mother", "my boss", *NAMES[:6])


@dataclass(eq=False)
class Line:
    turn: Turn
    follows: bool = False  # it must come straight after the line before
    revises: "Line | None" = None


@dataclass
class Thread:
    lines: list[Line] = field(default_factory=list)
    asks: list[tuple[str, str, str, list[Line]]] = field(default_factory=list)  # kind, question, answer, evidence


class Chat:
    def __init__(self, rng: Random) -> None:
        self.rng = rng

    def _text(self, templates: Sequence[str], mark: str = "", **slots: str) -> str:
        text = fill(self.rng, self.rng.choice(templates), slots)
        return typed(self.rng, text + mark) if mark else text

    def _line(self, text: str, value: str, kind: str, *, follows: bool = False) -> Line:
        return Line(Turn(text, [self._text(wording.REPLIES, v=value)], kind=kind), follows)

    def changing(self, topic: Topic) -> Thread:
        """A fact that may be mentioned in passing, and changed once or twice."""
        rng, thread = self.rng, Thread()
        values, told = rng.sample(topic.values, rng.choice((1, 1, 2, 2, 2, 2, 3))), list[Line]()
        for old, value in zip(["", *values], values, strict=False):
            follows = bool(old) and thread.lines[-1] is told[-1] and rng.random() < 0.12
            forms = wording.AT_ONCE if follows else topic.changes if rng.random() < 0.7 else wording.CHANGES
            slots = {"v": value, "old": old, "name": rng.choice(topic.names)}
            text = self._text(forms if old else topic.statements, ".", **slots)
            told.append(self._line(text, value, "change" if old else "fact", follows=follows))
            told[-1].revises = told[-2] if old else None
            thread.lines.append(told[-1])
            if rng.random() < 0.2:
                thread.lines.append(Line(Turn(self._text(wording.MENTIONS, ".", **slots), ["I see."], kind="aside")))

        def ask(forms: Sequence[str]) -> str:
            return self._text(forms, "?", asked=rng.choice(topic.questions), name=rng.choice(topic.names))

        forms = wording.ABOUT_ONE if rng.random() < 0.05 else wording.LATEST
        thread.asks.append(("changed" if values[1:] else "given", ask(forms), values[-1], told[-1:]))
        if len(values) == 2 and rng.random() < 0.6:
            thread.asks.append(("outdated", ask(wording.EARLIER), values[0], told[:1]))
        return thread

    def story(self, story: Story) -> Thread:
        """A fact that is then changed, added to, both, or left alone."""
        rng, told, values = self.rng, dict[str, Line](), dict[Line, str]()
        later = [kind for kind, chance in (("changed", 0.55), ("added", 0.5)) if rng.random() < chance]
        for kind in ("said", *rng.sample(later, len(later))):
            start, value, end = getattr(story, kind).split("*")
            told[kind] = self._line(start + value + end, value, "change" if kind == "changed" else "fact")
            values[told[kind]] = value
        present, asks = told.get("changed", told["said"]), list[tuple[str, str, list[Line]]]()
        if "changed" in told:
            present.revises = told["said"]
            asks += [("outdated", story.ask_earlier, [told["said"]])] * (rng.random() < 0.5)
        if "added" in told:
            asks.append(("several", story.ask if story.ask_both == "=" else story.ask_both, [present, told["added"]]))
        if "added" not in told or story.ask_both != "=":
            asks.append(("changed" if present.revises else "given", story.ask, [present]))
        answered = [(kind, text, ", ".join(values[line] for line in needs), needs) for kind, text, needs in asks]
        return Thread(list(told.values()), answered)

    def several(self, topic: Topic) -> Thread:
        """Facts that look like a correction, and all hold."""
        values, lines = self.rng.sample(topic.values, self.rng.choice((2, 2, 3))), list[Line]()
        for value in values:
            said = self._text(topic.statements, v=value)
            lines.append(self._line(self._text(wording.ALSO if lines else ["{said}"], ".", said=said), value, "fact"))
        return Thread(lines, [("several", self._text(topic.questions, "?"), ", ".join(values), lines)])

    def pair(self, topic: Topic) -> Thread:
        """The same fact of two things."""
        thread = Thread()
        for name, value in zip(self.rng.sample(topic.names, 2), self.rng.sample(topic.values, 2), strict=True):
            thread.lines.append(self._line(self._text(topic.statements, ".", x=name, v=value), value, "fact"))
            thread.asks.append(("alike", self._text(topic.questions, "?", x=name), value, thread.lines[-1:]))
        return thread

    def alike(self) -> Thread:
        """One relation of two people, of whom one may be corrected."""
        rng, thread = self.rng, Thread()
        relation = rng.choice([one for one in RELATIONS if "{my}" in one.key])
        variant = rng.choice(relation.variants or ("",))
        for owner in rng.sample(_OWNERS, 2):
            fact = Fact(relation, owner, variant, sample_value(rng, _WORDS, relation.sort), ())
            thread.lines.append(self._line(statement(rng, [fact]), fact.value, "fact"))
            if rng.random() < 0.2:
                old, fact.value = fact.value, sample_value(rng, _WORDS, relation.sort)
                thread.lines.append(self._line(correction(rng, fact, old, keyless=False), fact.value, "change"))
                thread.lines[-1].revises = thread.lines[-2]
            thread.asks.append(("alike", question(rng, fact), fact.value, thread.lines[-1:]))
        return thread

    def album(self, photos: Sequence[Photo]) -> Thread:
        """Photos that nobody describes. A question's answer only says which is meant."""
        rng = self.rng
        lines = [
            Line(Turn(self._text(wording.SHOWN, "."), [self._text(wording.SEEN)], [photo.path], kind="photo"))
            for photo in photos
        ]
        asks = []
        for place in [*range(len(photos)), *[len(photos) - 1] * 3]:
            others = [*photos[:place], *photos[place + 1 :]]
            nouns = [one.noun for one in photos[place].objects if not any(other.may_show(one.noun) for other in others)]
            slots = {
                "thing": things.the(rng.choice(nouns or ["person"])),
                "nth": things.ORDINALS[place],
                "n": str(place + 1),
            }
            if place == len(photos) - 1:
                kind, names, whole = "in_view", wording.IN_VIEW, wording.ABOUT_THIS
            elif nouns:
                kind, names, whole = "by_content", wording.BY_CONTENT, wording.ABOUT_A_THING
            elif rng.random() < 0.75:  # places are read by rule, so a few will do
                continue
            else:
                kind, names, whole = (
                    "by_place",
                    wording.BEFORE_LAST if place == len(photos) - 2 else wording.BY_PLACE,
                    (),
                )
            forms = whole if whole and rng.random() < 0.55 else wording.ABOUT_A_PICTURE
            text = self._text(forms, "?", photo=self._text(names, **slots), **slots)
            asks.append((kind, text, f"Picture {place + 1}.", [lines[place]]))
        return Thread(lines, asks)

    def _threads(self, photos: Sequence[Photo]) -> Iterator[Thread]:
        rng = self.rng
        yield from map(self.changing, rng.sample(CHANGING, rng.randint(0, 1) if photos else rng.randint(1, 4)))
        yield from map(self.story, rng.sample(STORIES, rng.randint(1, 2) if photos else rng.randint(2, 10)))
        yield from map(self.several, rng.sample(SEVERAL, rng.randint(0, 2)))
        yield from map(self.pair, rng.sample(PAIRS, rng.randint(0, 1 if photos else 2)))
        yield from (self.alike() for _ in range(rng.randint(0, 1)))
        yield from [self.album(photos)] if photos else []

    def turns(self, chatter: Sequence[Turn], photos: Sequence[Photo]) -> list[Turn]:
        rng, threads = self.rng, list(self._threads(photos))
        idle = [
            rng.choice(chatter) if chatter and rng.random() < 0.7 else self._aside() for _ in range(rng.randint(4, 50))
        ]
        waiting = [list(thread.lines) for thread in threads] + [[Line(turn)] for turn in idle]
        slots = [own for own in waiting for _ in own]
        lines: list[Line] = []
        for own in rng.sample(slots, len(slots)):
            lines += [own.pop(0)] if own else []
            while own and own[0].follows:
                lines.append(own.pop(0))
        numbers = {line: number for number, line in enumerate(lines, start=1)}
        asks = [ask for thread in threads for ask in thread.asks]
        if rng.random() < 0.5:
            asks.append(("about_all", self._text(wording.ABOUT_ALL, rng.choice(".?")), "A summary.", lines))
        probes = []
        for kind, text, answer, evidence in asks:
            stale = {"stale_turns": [numbers[old]]} if (old := evidence[0].revises) else {}
            needs = [numbers[line] for line in evidence]
            probes.append(Turn(text, [answer], depends_on=needs, kind=kind, extra=stale, probe=True))
        return [*(line.turn for line in lines), *rng.sample(probes, len(probes))]

    def _aside(self) -> Turn:
        remark, reply = small_talk(self.rng, self.rng.choice(_WORDS))
        return Turn(remark, [reply], kind="aside")
