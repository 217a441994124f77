"""Writes composed queries about photos, from their boxes: for each reference an addition, a removal and a replacement.

    python -m eval.benchmarks.photo_edits instances_test.json edits.jsonl
    camvr eval-composed --task custom --annotations edits.jsonl --images test --out runs/photo-edits
    python -m eval.benchmarks.photo_edits instances_test.json edits.jsonl --results runs/photo-edits/osrcir

A target shows the reference's largest other thing, shows what was added, and has no box of what was taken away.
With --results it writes nothing, and prints how many of a method's best ten still show what was taken away.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from statistics import mean
from typing import Any

from camvr.data.formats.coco import BoxedPhoto, read_boxes
from camvr.evaluation.composed.scoring import ROWS_FILE
from camvr.metrics.intervals import SHARE, interval
from camvr.metrics.table import format_interval
from camvr.plumbing.files import read_text, require_new_file, write_json_lines

LEAST_AREA = 0.01  # of the photo, for a thing that a description would name
WORDINGS = {
    "add": ("add {a}", "the same, but with {a}", "put {a} in it", "there should also be {a}"),
    "remove": ("remove the {old}", "the same, but with no {old}", "without the {old}", "take the {old} away"),
    "replace": ("replace the {old} with {a}", "{a} instead of the {old}", "swap the {old} for {a}"),
}


def prominent(photo: BoxedPhoto) -> list[str]:
    """The largest first. People are in nearly every photo, and tell none apart."""
    areas: defaultdict[str, float] = defaultdict(float)
    for instance in photo.instances:
        areas[instance.noun] += instance.area
    largest = sorted(areas, key=lambda noun: -areas[noun])
    return [noun for noun in largest if areas[noun] >= LEAST_AREA and noun != "person"]


def edits(photos: Sequence[BoxedPhoto], rng: Random) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """For each reference that has targets for all three queries, the thing taken away and the queries."""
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
        yield (
            old,
            [
                {"id": f"{kind}-{Path(reference).stem}", "reference": reference, "kind": kind}
                | {"text": rng.choice(WORDINGS[kind]).format(**slots), "targets": own}
                for kind, own in targets.items()
            ],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--references", type=int, default=40)
    parser.add_argument("--results", type=Path, help="a method's folder in the output of eval-composed")
    args = parser.parse_args()
    photos = read_boxes(args.annotations)
    made = list(edits(photos, Random(0)))[: args.references]
    if not args.results:
        require_new_file(args.out, "the output")
        write_json_lines(args.out, (query for _, own in made for query in own))
        print(f"Wrote {3 * len(made)} queries to {args.out}")
        return
    boxed = {photo.file_name: {instance.noun for instance in photo.instances} for photo in photos}
    rows = {row["id"]: row for row in map(json.loads, read_text(args.results / ROWS_FILE).splitlines())}
    for kind in ("remove", "replace"):
        found = [(one["id"], old) for old, own in made for one in own if one["kind"] == kind]
        shares = [mean(old in boxed[name] for name in rows[key]["results"]) for key, old in found]
        print(kind, format_interval(interval([key for key, _ in found], shares, SHARE), 100))


if __name__ == "__main__":
    main()
