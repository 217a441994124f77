"""How often the best ten photos show a thing: before a round about it, and after a yes, a no, or one taken back.

    camvr index test --out test.index
    python -m eval.benchmarks.denials instances_test.json test.index

The things are the dozen commonest other than people. Intervals are over the things. A photo shows one if it has a box.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random

import numpy as np
import torch

from camvr import ImageIndex, MaqiuConfig, MaqiuModel
from camvr.data.formats.coco import read_boxes
from camvr.data.rounds import read_wordings, worded
from camvr.metrics.intervals import SHARE, interval
from camvr.metrics.table import format_interval
from camvr.plumbing.tables import format_table
from camvr.retrieval.maqiu.gallery import Gallery

WORDINGS = Path(__file__).with_name("search_wordings.yaml")
OPENINGS = ("a photo", "some people", "people outdoors", "people indoors", "a city street", "people at a table")
CASES = {
    "Before": (),
    "After a no": ("no",),
    "After a yes": ("yes",),
    "A yes, taken back": ("yes", "no_after_yes"),
    "A no, taken back": ("no", "yes_after_no"),
    "A no, and a round on something else": ("no", "other"),
}
OTHERS = ("in daylight", "with a man", "with a woman", "a colourful one")
THINGS, TOP = 12, 10


@torch.no_grad()
def shares(model: MaqiuModel, gallery: Gallery, dialogues: Sequence[Sequence[str]], shows: np.ndarray) -> list[float]:
    """For each dialogue, the share of its best photos that `shows` marks."""
    return shows[gallery.best_rows(model(dialogues, gallery).queries[:, -1], TOP).cpu().numpy()].mean(axis=1).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("index", type=Path)
    parser.add_argument("--model", help="a trained head (default: the one that ships)")
    parser.add_argument("--wordings", type=Path, default=WORDINGS)
    parser.add_argument("--samples", type=int, default=10, help="wordings for each thing and opening")
    args = parser.parse_args()
    index, wordings, rng = ImageIndex.open(args.index), {**read_wordings(args.wordings), "other": OTHERS}, Random(0)
    boxed = {photo.file_name: {one.noun for one in photo.instances} for photo in read_boxes(args.annotations)}
    counts = Counter(noun for key in index.keys for noun in sorted(boxed[key]) if noun != "person")
    things = [noun for noun, _ in counts.most_common(THINGS)]

    head = MaqiuModel.for_index(index, args.model)
    models = {
        "Mean of the rounds": MaqiuModel(head.encoder, MaqiuConfig(fusion="mean", clauses=False)),
        "No head": MaqiuModel(head.encoder, MaqiuConfig(fusion="signed")),
        "Head": head,
    }
    gallery, rows = Gallery(torch.from_numpy(index.vectors(slice(None))).to(head.encoder.device)), [["", *models]]
    for case, kinds in CASES.items():
        found: dict[str, list[list[float]]] = {name: [] for name in models}
        for thing in things:
            openings = OPENINGS * (args.samples if kinds else 1)
            dialogues = [[one, *(worded(rng, rng.choice(wordings[kind]), thing) for kind in kinds)] for one in openings]
            shows = np.array([thing in boxed[key] for key in index.keys])
            for name, model in models.items():
                model.text_cache = head.text_cache
                found[name].append(shares(model, gallery, dialogues, shows))
        groups = [thing for thing in things for _ in openings]
        rows.append(
            [case, *(format_interval(interval(groups, [*np.ravel(own)], SHARE), 100) for own in found.values())]
        )
        if len(kinds) == 1:
            by_thing = zip(things, np.mean(found["Head"], axis=1), strict=True)
            print(f"{case}, with the head:", ", ".join(f"{thing} {100 * share:.0f}" for thing, share in by_thing))
    print(format_table(rows, "markdown"))


if __name__ == "__main__":
    main()
