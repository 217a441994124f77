"""Turns a COCO instances file into a dialogue file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from camvr.data.building import BuildReport, write_counted
from camvr.data.formats.dialogues import Dialogue
from camvr.data.objects.dialogues import Question, balanced_sides, pair_presence, plan_dialogue, pointing_turns, worded
from camvr.data.objects.photos import Photo, read_photos
from camvr.data.objects.wording import ORDINALS
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, require_new_file

_CORNER = 0.05
_KINDS = ("named", "it", "earlier_image", "by_place", "by_content", "place_only", "presence")


def _check(min_photos: int, max_photos: int, min_area: float, max_area: float, rounds: int) -> None:
    if not 1 <= min_photos <= max_photos <= len(ORDINALS):
        raise InputError(
            f"--min_photos is {min_photos} and --max_photos is {max_photos}. "
            f"Each must be from 1 to {len(ORDINALS)}, and the first no more than the second."
        )
    if not 0 <= min_area < max_area <= 1:
        raise InputError(
            f"--min_area is {min_area} and --max_area is {max_area}. "
            "Each must be a share of the photo, from 0 to 1, and the first less than the second."
        )
    if rounds < 1:
        raise InputError(f"--rounds is {rounds}, and must be at least 1.")


def _deal(photos: Sequence[Photo], fewest: int, most: int, rng: Random, counts: Counter[str]) -> Iterator[list[Photo]]:
    """Every photo once. If too few are left for the last dialogue, it borrows the first photos."""
    deck, start = rng.sample(photos, len(photos)), 0
    while start < len(deck):
        hand = deck[start : start + rng.randint(fewest, most)]
        start += len(hand)
        borrowed = deck[: max(0, fewest - len(hand))]
        counts["photos_borrowed"] += len(borrowed)
        yield hand + borrowed


def _pointing(photos: Sequence[Photo], rounds: int, rng: Random, counts: Counter[str]) -> Iterator[Dialogue]:
    nouns = [noun for photo in photos for noun in sorted({instance.noun for instance in photo.instances})]
    counts.clear()  # every box is used, whatever its size
    for number, photo in enumerate([*photos] * rounds, start=1):
        turns = pointing_turns(photo, nouns, rng)
        counts.update(str(turn.kind) for turn in turns if turn.probe)
        yield Dialogue(f"pointing-{number}", turns)


def build_objects(
    annotations: StrPath,
    images: StrPath,
    out: StrPath,
    *,
    min_photos: int = 3,
    max_photos: int = 6,
    min_area: float = 0.02,
    max_area: float = 0.25,
    rounds: int = 1,
    undescribed: bool = False,
    presence: bool = False,
    pointing: bool = False,
    part: tuple[float, float] = (0.0, 1.0),
    skip_missing: bool = False,
    seed: int = 0,
) -> BuildReport:
    """Write dialogues that show every photo `rounds` times, with probes about its objects, to the new file `out`."""
    _check(min_photos, max_photos, min_area, max_area, rounds)
    if not 0 <= part[0] < part[1] <= 1:
        raise InputError(f"--part is {part[0]} {part[1]}. Give two shares of the photos from 0 to 1, the lower first.")
    if pointing and (presence or undescribed):
        raise InputError("--pointing makes dialogues of its own, and takes neither --presence nor --undescribed.")
    require_new_file(Path(out))
    counts: Counter[str] = Counter()
    photos, skipped = read_photos(Path(annotations), Path(images), (min_area, max_area), skip_missing, counts)
    photos = photos[round(part[0] * len(photos)) : round(part[1] * len(photos))]
    rng = Random(f"{seed}/objects")
    if pointing:
        # Shares that were taken for pixels all lie in the top left corner.
        if not any(one.area and max(one.box) > _CORNER for photo in photos for one in photo.instances):
            raise InputError(
                f"{annotations}: has no box of any size on the photos chosen. "
                "Widen --part, and check that each bbox is [x, y, width, height] in pixels."
            )
        return write_counted(Path(out), _pointing(photos, rounds, rng, counts), rounds * len(photos), counts, skipped)
    if len(photos) < min_photos:
        raise InputError(f"{annotations}: has {len(photos)} usable photos, and --min_photos is {min_photos}. Lower it.")
    if not counts["objects"]:
        raise InputError(
            f"{annotations}: no object is alone of its class and covers from {min_area} to {max_area} of its photo. "
            "Widen --min_area and --max_area, and check that each bbox is [x, y, width, height] in pixels."
        )
    asked = pair_presence(photos, rng, counts) if presence else {}
    plans = []
    for hand in (hand for _ in range(rounds) for hand in _deal(photos, min_photos, max_photos, rng, counts)):
        plans.append(plan_dialogue(hand, asked, undescribed, rng))
        for photo in hand:  # a photo that comes again would upset the balance of yes and no
            asked.pop(photo.path, None)
    sides = balanced_sides((step for plan in plans for step in plan if isinstance(step, Question)), rng, counts)
    counts.update(dict.fromkeys(_KINDS, 0))
    dialogues = []
    for number, plan in enumerate(plans, start=1):
        turns = [worded(step, sides.get(step), rng) if isinstance(step, Question) else step for step in plan]
        counts.update(str(turn.kind) for turn in turns if turn.probe)
        dialogues.append(Dialogue(f"objects-{number}", turns))
    return write_counted(Path(out), dialogues, len(dialogues), counts, skipped)
