"""Makes dialogue files for `camvr eval` from free_wording.yaml, whose wordings no generator of camvr's has.

python -m eval.benchmarks.memory.free_wording --split test --out facts.jsonl
python -m eval.benchmarks.memory.free_wording --split test --annotations instances.json --images DIR --out photos.jsonl
"""

from argparse import ArgumentParser
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

from camvr.data import Dialogue, Turn, write_dialogues
from camvr.data.objects.photos import Photo, read_photos
from camvr.data.objects.wording import the
from camvr.plumbing.yaml_file import read_yaml

CASES = read_yaml(Path(__file__).with_suffix(".yaml"))

_GROUPS = 5
_CHATTER = 25  # turns in each dialogue, which alone are several times a budget of 256 tokens
_NOTE_CHARACTERS = 16_000
_PHOTOS = (12, 16)
_AREAS = (0.02, 0.25)
_LAST = Turn("Thanks.", ["You are welcome."])  # the newest turn is always recalled, so it must be no evidence


def _woven(
    name: str, threads: Sequence[Sequence[str]], asks: Sequence[tuple[str, str, Any, Any]], rng: Random
) -> Dialogue:
    """Each ask is a kind, a question, its answers, and the statements that it needs."""
    waiting = [[Turn(text, ["OK."]) for text in thread] for thread in threads]
    waiting += [[Turn(said, [reply])] for said, reply in rng.sample(CASES["chatter"], _CHATTER)]
    slots = [own for own in waiting for _ in own]
    turns = [*(own.pop(0) for own in rng.sample(slots, len(slots))), _LAST]
    numbers = {turn.question: number for number, turn in enumerate(turns, start=1)}
    probes = [
        Turn(question, answers, depends_on=[numbers[text] for text in needs or numbers], kind=kind, probe=True)
        for kind, question, answers, needs in asks
    ]
    return Dialogue(name, [*turns, *probes])


def fact_dialogues(split: str, rng: Random) -> Iterator[Dialogue]:
    """`stale` asks for the present value and names the outdated statement, so there a low evidence is good."""
    for group in range(_GROUPS):
        changes, alikes, foreign, wholes = (
            CASES[split][key][group::_GROUPS] for key in ("changes", "look_alikes", "languages", "whole")
        )
        threads = [[one["said"], one["changed"]] for one in changes] + [[one["first"], one["second"]] for one in alikes]
        asks: list[tuple[str, str, Any, Any]] = [("about_all", text, [], []) for text in wholes]
        for one in changes:
            asks += [("changed", one["ask"], [one["new"]], [one["changed"]]), ("stale", one["ask"], [], [one["said"]])]
            asks += [("outdated", one["ask_earlier"], [one["old"]], [one["said"]])]
        for one in alikes:
            needs = [one[("first", "second")[number - 1]] for number in one["needs"]]
            asks += [("alike", one["ask"], [" and ".join(one["answers"])], needs)]
        for one in foreign:
            asks += [("foreign", one[key], [str(one["answer"])], [one["said"]]) for key in ("ask", "ask_english")]
        yield _woven(f"facts-{group + 1}", [*threads, *([one["said"]] for one in foreign)], asks, rng)


def long_note(fact: str, rng: Random) -> str:
    """Idle talk, with the fact in its middle."""
    lines: list[str] = []
    while sum(map(len, lines)) < _NOTE_CHARACTERS:
        lines.append(" ".join(rng.choice(CASES["chatter"])))
    return " ".join([*lines[: len(lines) // 2], f"{fact.rstrip('.')}.", *lines[len(lines) // 2 :]])


def photo_dialogues(split: str, photos: Sequence[Photo], rng: Random) -> Iterator[Dialogue]:
    """`in_view_other` asks about the newest photo and names all the others, so there a low evidence is good."""
    wordings, deck = CASES[split]["pictures"], rng.sample(photos, len(photos))
    while len(deck) >= _PHOTOS[0]:
        size = rng.randint(*_PHOTOS)
        hand, deck = deck[:size], deck[size:]
        asks = [
            ("by_place", one["text"], [one["place"] % (len(hand) + 1)]) for one in rng.sample(wordings["by_place"], 8)
        ]
        asks += [("in_view_other", text, [*range(1, len(hand))]) for text in rng.sample(wordings["in_view"], 3)]
        for number, photo in enumerate(hand[:-1], start=1):
            for noun in (one.noun for one in photo.objects):
                if not any(other.may_show(noun) for other in hand if other is not photo):
                    text = rng.choice(wordings["by_content"]).format(thing=the(noun).removeprefix("the "))
                    asks.append(("by_content", text, [number]))
        turns = [Turn("Here is one.", ["OK."], [photo.path]) for photo in hand]
        probes = [Turn(text, depends_on=needs, kind=kind, probe=True) for kind, text, needs in asks]
        yield Dialogue(f"photos-{len(deck)}", [*turns, *probes])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=("dev", "test"), required=True)
    parser.add_argument("--annotations", type=Path, help="a COCO instances file, for questions on photos")
    parser.add_argument("--images", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    args, rng = parser.parse_args(), Random(0)
    if args.annotations:
        photos, _ = read_photos(args.annotations, args.images, _AREAS, False, Counter())
        write_dialogues(args.out, photo_dialogues(args.split, photos, rng))
    else:
        write_dialogues(args.out, fact_dialogues(args.split, rng))


if __name__ == "__main__":
    main()
