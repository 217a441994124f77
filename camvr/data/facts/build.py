"""Writes chats whose threads are shuffled together among idle talk, and followed by the questions on them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from camvr.data.building import BuildReport, write_counted
from camvr.data.everyday.relations import NAMES, RELATIONS, fill, sample_value, typed
from camvr.data.everyday.sampling import Fact, correction, question, small_talk, statement
from camvr.data.facts import topics
from camvr.data.facts.topics import Story, Topic
from camvr.data.formats.dialogues import Dialogue, Turn
from camvr.data.objects.photos import Photo, read_photos
from camvr.data.objects.wording import ORDINALS, the
from camvr.data.readers.scan import read_dialogues
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, require_new_file

_WORDS = sorted({value for topic in topics.SEVERAL for value in topic.values})
_OWNERS = ("I", "my son", "my daughter", "my sister", "my brother", "my mother", "my boss", *NAMES[:6])
_FEWEST_PHOTOS = 3
_AREAS = (0.02, 0.6)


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
        return Line(Turn(text, [self._text(topics.REPLIES, v=value)], kind=kind), follows)

    def changing(self, topic: Topic) -> Thread:
        """A fact that may be mentioned in passing, and changed once or twice."""
        rng, thread = self.rng, Thread()
        values, told = rng.sample(topic.values, rng.choice((1, 1, 2, 2, 2, 2, 3))), list[Line]()
        for old, value in zip(["", *values], values, strict=False):
            follows = bool(old) and thread.lines[-1] is told[-1] and rng.random() < 0.12
            forms = topics.AT_ONCE if follows else topic.changes if rng.random() < 0.7 else topics.CHANGES
            slots = {"v": value, "old": old, "name": rng.choice(topic.names)}
            text = self._text(forms if old else topic.statements, ".", **slots)
            told.append(self._line(text, value, "change" if old else "fact", follows=follows))
            told[-1].revises = told[-2] if old else None
            thread.lines.append(told[-1])
            if rng.random() < 0.2:
                thread.lines.append(Line(Turn(self._text(topics.MENTIONS, ".", **slots), ["I see."], kind="aside")))

        def ask(forms: Sequence[str]) -> str:
            return self._text(forms, "?", asked=rng.choice(topic.questions), name=rng.choice(topic.names))

        forms = topics.ABOUT_ONE if rng.random() < 0.05 else topics.LATEST
        thread.asks.append(("changed" if values[1:] else "given", ask(forms), values[-1], told[-1:]))
        if len(values) == 2 and rng.random() < 0.6:
            thread.asks.append(("outdated", ask(topics.EARLIER), values[0], told[:1]))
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
            lines.append(self._line(self._text(topics.ALSO if lines else ["{said}"], ".", said=said), value, "fact"))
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
            Line(Turn(self._text(topics.SHOWN, "."), [self._text(topics.SEEN)], [photo.path], kind="photo"))
            for photo in photos
        ]
        asks = []
        for place in [*range(len(photos)), *[len(photos) - 1] * 3]:
            others = [*photos[:place], *photos[place + 1 :]]
            nouns = [one.noun for one in photos[place].objects if not any(other.may_show(one.noun) for other in others)]
            slots = {
                "thing": the(rng.choice(nouns or ["person"])),
                "nth": ORDINALS[place],
                "n": str(place + 1),
            }
            if place == len(photos) - 1:
                kind, names, whole = "in_view", topics.IN_VIEW, topics.ABOUT_THIS
            elif nouns:
                kind, names, whole = "by_content", topics.BY_CONTENT, topics.ABOUT_A_THING
            elif rng.random() < 0.75:  # places are read by rule, so a few will do
                continue
            else:
                kind, names, whole = (
                    "by_place",
                    topics.BEFORE_LAST if place == len(photos) - 2 else topics.BY_PLACE,
                    (),
                )
            forms = whole if whole and rng.random() < 0.55 else topics.ABOUT_A_PICTURE
            text = self._text(forms, "?", photo=self._text(names, **slots), **slots)
            asks.append((kind, text, f"Picture {place + 1}.", [lines[place]]))
        return Thread(lines, asks)

    def _threads(self, photos: Sequence[Photo]) -> Iterator[Thread]:
        rng = self.rng
        yield from map(self.changing, rng.sample(topics.CHANGING, rng.randint(0, 1) if photos else rng.randint(1, 4)))
        yield from map(self.story, rng.sample(topics.STORIES, rng.randint(1, 2) if photos else rng.randint(2, 10)))
        yield from map(self.several, rng.sample(topics.SEVERAL, rng.randint(0, 2)))
        yield from map(self.pair, rng.sample(topics.PAIRS, rng.randint(0, 1 if photos else 2)))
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
            asks.append(("about_all", self._text(topics.ABOUT_ALL, rng.choice(".?")), "A summary.", lines))
        probes = []
        for kind, text, answer, evidence in asks:
            stale = {"stale_turns": [numbers[old]]} if (old := evidence[0].revises) else {}
            needs = [numbers[line] for line in evidence]
            probes.append(Turn(text, [answer], depends_on=needs, kind=kind, extra=stale, probe=True))
        return [*(line.turn for line in lines), *rng.sample(probes, len(probes))]

    def _aside(self) -> Turn:
        remark, reply = small_talk(self.rng, self.rng.choice(_WORDS))
        return Turn(remark, [reply], kind="aside")


def build_facts(
    out: StrPath,
    *,
    dialogues: int = 1000,
    chatter: StrPath | None = None,
    annotations: StrPath | None = None,
    images: StrPath | None = None,
    photos: int = 300,
    seed: int = 0,
) -> BuildReport:
    """Write chats that end in probes to the new file `out`.

    `chatter` is a dialogue file whose turns serve as idle talk. With COCO-format `annotations` and their `images`,
    each chat also shows some of the first `photos` of those.
    """
    if min(dialogues, photos) < 1:
        raise InputError(f"--dialogues and --photos must be at least 1, not {dialogues} and {photos}.")
    if bool(annotations) != bool(images):
        raise InputError("--annotations and --images go together. Give both, or neither.")
    require_new_file(Path(out))
    said = (turn for one in (read_dialogues(Path(chatter)) if chatter else ()) for turn in one.turns)
    idle = [Turn(turn.question, turn.answers[:1], kind="aside") for turn in said if not (turn.probe or turn.images)]
    album = (
        read_photos(Path(annotations), Path(images), _AREAS, False, Counter())[0][:photos]
        if annotations and images
        else []
    )
    if annotations and len(album) < _FEWEST_PHOTOS:
        raise InputError(f"{annotations}: gives {len(album)} usable photos, and a chat needs {_FEWEST_PHOTOS}.")
    rng, counts = Random(f"{seed}/facts"), Counter[str]()

    def made() -> Iterator[Dialogue]:
        for number in range(1, dialogues + 1):
            shown = rng.sample(album, rng.randint(_FEWEST_PHOTOS, min(len(album), len(ORDINALS)))) if album else []
            turns = Chat(rng).turns(idle, shown)
            counts.update(str(turn.kind) for turn in turns if turn.probe)
            yield Dialogue(f"facts-{number}", turns)

    return write_counted(Path(out), made(), dialogues, counts, ())
