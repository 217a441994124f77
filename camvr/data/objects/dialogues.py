"""Plans dialogues about photos: questions whose answers their boxes make certain, or turns that teach a focus."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from camvr.data.formats.coco import Instance
from camvr.data.formats.dialogues import WHOLE, Turn
from camvr.data.objects import wording
from camvr.data.objects.photos import Photo

SIDES = ("left", "right")

_MARGIN = 0.12  # of the photo's width, between its middle and the box's
_SHARE = 0.75  # of the box, on its side
_PLACES_ASKED = 3  # in a dialogue, with no object named
_TALKED_ABOUT = 3  # objects in a pointing dialogue
_ABSENT = 4  # draws there of a class that the photo may lack

Asked = Mapping[str, Instance | None]  # of one photo: each noun, and its object if it is there


@dataclass(frozen=True, eq=False)
class Question:
    """Not yet worded, since whether it has an answer depends on the balance of the whole file."""

    kind: str
    about: Instance
    thing: str  # what it calls the object
    needs: Sequence[int]  # the turn that brought the photo comes first
    photo: str | None = None  # what it calls the photo, if that is not in view


Plan = list[Turn | Question]


def _side(instance: Instance) -> str | None:
    """Classes keep to the top or the bottom of photos, which a blind guesser could learn, but not to one side."""
    x0, _, x1, _ = instance.box
    on_left = (0.5 - x0) / (x1 - x0)
    if abs((x0 + x1) / 2 - 0.5) < _MARGIN or max(on_left, 1 - on_left) < _SHARE:
        return None
    return SIDES[on_left < 0.5]


def balanced_sides(questions: Iterable[Question], rng: Random, counts: Counter[str]) -> dict[Question, str]:
    """The answers, of which each kind gets as many of one side as of the other."""
    groups: dict[str, dict[str | None, list[Question]]] = defaultdict(lambda: defaultdict(list))
    for question in questions:
        groups[question.kind][_side(question.about)].append(question)
    answers: dict[Question, str] = {}
    for by_side in groups.values():
        sizes = [len(by_side[side]) for side in SIDES]
        answers |= {question: side for side in SIDES for question in rng.sample(by_side[side], min(sizes))}
        counts.update(open_for_middle=len(by_side[None]), open_for_balance=max(sizes) - min(sizes))
    return answers


def worded(question: Question, side: str | None, rng: Random) -> Turn:
    """Without a side it is an open question, which has no answer, and still has its box and its photo."""
    if side:
        text = f"{rng.choice(wording.SIDE).format(*rng.sample(SIDES, 2), thing=question.thing)} {wording.BRIEF}"
    else:
        text = rng.choice(wording.DESCRIBE).format(thing=question.thing)
    # Training takes a `box` to lie on the picture in view.
    box_key = "earlier_box" if question.photo else "box"
    return Turn(
        f"In {question.photo}, {text}" if question.photo else text[0].upper() + text[1:],
        answers=[side] if side else (),
        choices=SIDES if side else (),
        depends_on=question.needs,
        kind=question.kind,
        extra={"object": question.about.noun, box_key: list(question.about.box), "shown_at": question.needs[0]},
        probe=True,
    )


def pair_presence(photos: Sequence[Photo], rng: Random, counts: Counter[str]) -> dict[Path, Asked]:
    """Each class is asked of as many photos that lack it as that show it, so that the noun tells nothing."""
    showing = defaultdict(list)
    for photo in photos:
        for instance in photo.objects:
            showing[instance.noun].append((photo, instance))
    asked: dict[Path, dict[str, Instance | None]] = defaultdict(dict)
    for noun, found in showing.items():
        lacking = [photo for photo in photos if not photo.may_show(noun)]
        pairs = min(len(found), len(lacking))
        counts["presence_unpaired"] += len(found) - pairs
        for (photo, instance), other in zip(rng.sample(found, pairs), rng.sample(lacking, pairs), strict=True):
            asked[photo.path][noun], asked[other.path][noun] = instance, None
    return dict(asked)


def _where(instance: Instance | None) -> dict[str, list[float]]:
    return {"box": list(instance.box)} if instance else {"boxes": []}


def presence_turns(asked: Asked, shown_at: int, rng: Random) -> list[Turn]:
    """Yes-or-no questions on whether an object is there."""
    return [
        Turn(
            f"{rng.choice(wording.PRESENCE).format(wording.a(noun))} Answer yes or no.",
            answers=["Yes." if instance else "No."],
            choices=("Yes.", "No."),
            depends_on=[shown_at],
            kind="presence",
            extra={"object": noun, **_where(instance), "shown_at": shown_at},
            probe=True,
        )
        for noun, instance in asked.items()
    ]


def _talk(plan: Plan, photo: Photo, shown_at: int, rng: Random) -> None:
    """Adds, for each object, a turn that names it and a question that does not."""
    for instance in photo.objects:
        if instance.noun == "person":  # who is no "it"
            continue
        extra = {"object": instance.noun, "box": list(instance.box), "shown_at": shown_at}
        text = rng.choice(wording.MENTION).format(wording.the(instance.noun))
        plan.append(Turn(text, [rng.choice(wording.AGREED)], kind="mention", extra=extra))
        needs = [shown_at, len(plan)]
        if rng.random() < 0.5:  # so that the newest turn is not always enough
            plan.append(Turn(rng.choice(wording.PAUSE), [rng.choice(wording.AGREED)], kind="pause"))
        plan.append(Question("it", instance, "it", needs))


def _by_place(place: int, rng: Random) -> str:
    return rng.choice(wording.BY_PLACE).format(wording.ORDINALS[place])


def _coming_back(photos: Sequence[Photo], place: int, shown_at: int, rng: Random) -> Iterator[Question]:
    photo, others = photos[place], [*photos[:place], *photos[place + 1 :]]

    def ask(kind: str, instance: Instance, name: str) -> Question:
        return Question(kind, instance, wording.the(instance.noun), [shown_at], name)

    if place == len(photos) - 2:  # training reads this kind as "the picture that the one in view replaced"
        yield from (ask("earlier_image", instance, rng.choice(wording.BEFORE_LAST)) for instance in photo.objects)
        return
    for instance in photo.objects:
        if any(other.may_show(instance.noun) for other in others):  # so the noun does not give the place away
            yield ask("by_place", instance, _by_place(place, rng))
        else:
            about = rng.choice([other for other in photo.objects if other is not instance] or [instance])
            yield ask("by_content", about, rng.choice(wording.BY_CONTENT).format(wording.the(instance.noun)))


def plan_dialogue(photos: Sequence[Photo], presence: Mapping[Path, Asked], undescribed: bool, rng: Random) -> Plan:
    """The photos one by one, and then questions that come back to them."""
    plan: Plan = []
    shown = []
    for photo in photos:
        text = rng.choice(wording.NEXT_PHOTO if plan else wording.FIRST_PHOTO)
        plan.append(Turn(text, [rng.choice(wording.AGREED)], images=[photo.path], kind="photo"))
        shown.append(shown_at := len(plan))
        plan += presence_turns(presence.get(photo.path, {}), shown_at, rng)
        plan += [Question("named", instance, wording.the(instance.noun), [shown_at]) for instance in photo.objects]
        if not undescribed:
            _talk(plan, photo, shown_at, rng)
    for place in range(len(photos) - 1):
        plan += _coming_back(photos, place, shown[place], rng)
    older = range(len(photos) - 2)
    for place in rng.sample(older, min(len(older), _PLACES_ASKED)):
        text, turn = rng.choice(wording.WHOLE_PHOTO).format(_by_place(place, rng)), shown[place]
        plan.append(Turn(text, depends_on=[turn], kind="place_only", extra={"shown_at": turn}, probe=True))
    return plan


def _boxes_by_class(photo: Photo) -> dict[str, list[list[float]]]:
    boxes = defaultdict(list)
    for instance in photo.instances:
        if instance.area:
            boxes[instance.noun].append(list(instance.box))
    return boxes


def _probe(text: str, kind: str, **extra: Any) -> Turn:
    return Turn(text, kind=kind, extra=extra, probe=True)


def _naming(rng: Random, noun: str) -> str:
    return wording.varied(
        rng, wording.ABOUT_IT if rng.random() < 0.7 else wording.NAMED_ONLY, wording.other_name(rng, noun)
    )


def _pointing_mention(rng: Random, noun: str) -> Iterator[Turn]:
    def reply(templates: tuple[str, ...] = wording.NEUTRAL_REPLIES, name: str | None = None) -> list[str]:
        return [wording.varied(rng, templates, name, is_reply=True)]

    if rng.random() < 0.25:
        named = reply(wording.NAMING_REPLIES, wording.other_name(rng, noun))
        yield Turn(wording.varied(rng, wording.NAMED_IN_REPLY, None), named, kind="mention")
    else:
        yield Turn(_naming(rng, noun), reply(), kind="mention")
    for _ in range(rng.choice((0, 0, 0, 1, 1, 2))):
        yield Turn(wording.varied(rng, rng.choice((wording.IDLE, wording.ABOUT_IT)), None), reply(), kind="pause")


def pointing_turns(photo: Photo, nouns: Sequence[str], rng: Random) -> list[Turn]:
    """A dialogue about one photo whose probes say where their subjects are, and have no answer.

    Each class in the photo is named once, among others that it lacks. `nouns` has a class as often as photos do.
    """
    boxes = _boxes_by_class(photo)
    lacking = (rng.choice(nouns) for _ in range(_ABSENT))
    probes = [_probe(_naming(rng, noun), "named", object=noun, boxes=own) for noun, own in boxes.items()]
    probes += [
        _probe(_naming(rng, noun), "absent", object=noun, boxes=[]) for noun in lacking if not photo.may_show(noun)
    ]
    whole = _probe(wording.varied(rng, wording.ABOUT_WHOLE, None), "whole", boxes=[list(WHOLE)])
    probes += [whole] * (rng.random() < 0.3)
    stretches = [[Turn(rng.choice(wording.FIRST_PHOTO), [rng.choice(wording.AGREED)], [photo.path], kind="photo")]]
    for noun in rng.sample(sorted(boxes), min(len(boxes), rng.randint(1, _TALKED_ABOUT))):
        it = _probe(wording.varied(rng, wording.ABOUT_IT, None), "it", object=noun, boxes=boxes[noun])
        stretches.append([*_pointing_mention(rng, noun), it])
    for probe in probes:  # among the talk, so that a question's own noun learns to win over an earlier one
        rng.choice(stretches[1:] or stretches).append(probe)
    return [turn for stretch in stretches for turn in stretch]
