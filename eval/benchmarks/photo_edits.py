"""Writes composed queries about photos, from their boxes: for each reference an addition, a removal and a replacement.

    python -m eval.benchmarks.photo_edits instances_test.json edits.jsonl
    camvr eval-composed --task custom --annotations edits.jsonl --images test --out runs/photo-edits

A target shows the reference's largest other thing, shows what was added, and has no box of what was taken away.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

from camvr.data.published.coco import BoxedPhoto, read_boxes
from camvr.files import require_new_file, write_json_lines

LEAST_AREA = 0.01  # of the photo, for a thing that a description would name
WORDINGS = {
    "add": ("add {a}", "the same, but with {a}", "put {a} in it", "there should also be {a}"),
    "remove": ("remove the {old}", "the same, but with no {old}", "without the {old}", "take the {old} away"),
    "replace": ("replace the {old} with {a}", "{a} instead of the {old}", "swap the {old} for {a}"),
}


def prominent(photo: BoxedPhoto) -> list[str]:
    """The largest first. People are in nearly every photo, and tell none apart."""
    areas: Counter[str] = Counter()
    for instance in photo.instances:
        areas[instance.noun] += instance.area  # type: ignore[assignment]
    return [noun for noun, area in areas.most_common() if area >= LEAST_AREA and noun != "person"]


def edits(photos: Sequence[BoxedPhoto], rng: Random) -> Iterator[list[dict[str, Any]]]:
    """The three queries of each reference that has targets for all three."""
    shown = {photo.file_name: prominent(photo) for photo in photos}
    boxed = {photo.file_name: {instance.noun for instance in photo.instances} for photo in photos}
    for reference in rng.sample(sorted(shown), len(shown)):
        if len(shown[reference]) < 2:
            continue
        kept, old = shown[reference][:2]
        alike = [name for name in shown if name != reference and kept in shown[name]]
        without = [name for name in alike if old not in boxed[name]]
        additions = sorted({noun for name in without for noun in shown[name]} - boxed[reference])
        if not additions:
            continue
        new = rng.choice(additions)
        targets = {
            "add": [name for name in alike if new in shown[name]],
            "remove": without,
            "replace": [name for name in without if new in shown[name]],
        }
        slots = {"old": old, "a": f"{'an' if new[0] in 'aeiou' else 'a'} {new}"}
        yield [
            {"id": f"{kind}-{Path(reference).stem}", "reference": reference, "kind": kind}
            | {"text": rng.choice(WORDINGS[kind]).format(**slots), "targets": own}
            for kind, own in targets.items()
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--references", type=int, default=40)
    args = parser.parse_args()
    require_new_file(args.out, "the output")
    made = list(edits(read_boxes(args.annotations), Random(0)))[: args.references]
    write_json_lines(args.out, (query for own in made for query in own))
    print(f"Wrote {3 * len(made)} queries to {args.out}")


if __name__ == "__main__":
    main()
