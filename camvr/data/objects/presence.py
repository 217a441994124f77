"""Yes-or-no questions on whether an object is there."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random

from camvr.data.objects import wording
from camvr.data.objects.photos import Photo
from camvr.data.published.coco import Instance
from camvr.data.records import Turn

Asked = Mapping[str, Instance | None]  # of one photo: each noun, and its object if it is there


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
