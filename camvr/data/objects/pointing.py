"""A dialogue about one photo whose turns say where their subjects are, to teach a focus. No probe has an answer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

from camvr.data.boxes import WHOLE
from camvr.data.objects import naming, wording
from camvr.data.objects.photos import Photo
from camvr.data.records import Turn

_TALKED_ABOUT = 3  # objects in a dialogue
_ABSENT = 4


def _boxes_by_class(photo: Photo) -> dict[str, list[list[float]]]:
    boxes = defaultdict(list)
    for instance in photo.instances:
        if instance.area:
            boxes[instance.noun].append(list(instance.box))
    return boxes


def _probe(text: str, kind: str, **extra: Any) -> Turn:
    return Turn(text, kind=kind, extra=extra, probe=True)


def _naming(rng: Random, noun: str) -> str:
    return naming.worded(rng, naming.ABOUT if rng.random() < 0.7 else naming.NAMED_ONLY, naming.other_name(rng, noun))


def _mention(rng: Random, noun: str) -> Iterator[Turn]:
    def reply(templates: tuple[str, ...] = naming.NEUTRAL_REPLIES, name: str | None = None) -> list[str]:
        return [naming.worded(rng, templates, name, is_reply=True)]

    if rng.random() < 0.25:
        named = reply(naming.REPLIES, naming.other_name(rng, noun))
        yield Turn(naming.worded(rng, naming.NAMED_IN_REPLY, None), named, kind="mention")
    else:
        yield Turn(_naming(rng, noun), reply(), kind="mention")
    for _ in range(rng.choice((0, 0, 0, 1, 1, 2))):
        yield Turn(naming.worded(rng, rng.choice((naming.PAUSES, naming.ABOUT)), None), reply(), kind="pause")


def pointing_turns(photo: Photo, nouns: Sequence[str], rng: Random) -> list[Turn]:
    """Each class in the photo is named once, among others that it lacks. `nouns` has a class as often as photos do."""
    boxes = _boxes_by_class(photo)
    lacking = (rng.choice(nouns) for _ in range(_ABSENT))
    probes = [_probe(_naming(rng, noun), "named", object=noun, boxes=own) for noun, own in boxes.items()]
    probes += [
        _probe(_naming(rng, noun), "absent", object=noun, boxes=[]) for noun in lacking if not photo.may_show(noun)
    ]
    probes += [_probe(naming.worded(rng, naming.WHOLE, None), "whole", boxes=[list(WHOLE)])] * (rng.random() < 0.3)
    stretches = [[Turn(rng.choice(wording.FIRST_PHOTO), [rng.choice(wording.AGREED)], [photo.path], kind="photo")]]
    for noun in rng.sample(sorted(boxes), min(len(boxes), rng.randint(1, _TALKED_ABOUT))):
        it = _probe(naming.worded(rng, naming.ABOUT, None), "it", object=noun, boxes=boxes[noun])
        stretches.append([*_mention(rng, noun), it])
    for probe in probes:  # among the talk, so that a question's own noun learns to win over an earlier one
        rng.choice(stretches[1:] or stretches).append(probe)
    return [turn for stretch in stretches for turn in stretch]
