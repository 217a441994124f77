"""How camvr's SPICE agrees with Flickr8k's judges, with the original SPICE, and with FACTUAL's scene graphs.

The folder holds factual_sg_random_test.csv, which is data/factual_sg/random/test.csv of zhuang-li/FactualSceneGraph,
and flickr8k_expert_official_spice.json: {"references": {image: [text]}, "pairs": [{"image_id", "candidate",
"ratings", "f"}]}, where "f" is the original's score.
"""

import argparse
import csv
import json
import re
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import correlation, fmean

import numpy as np

from camvr.data import Prediction
from camvr.metrics import MetricOptions, spice
from camvr.metrics.spice.graph import Fact, compare, scene_graph
from camvr.metrics.spice.sources import load_parser

TARGET = 0.445  # the original's tau-c
_RESAMPLES = 1000


def tau_c(scores: Sequence[float] | np.ndarray, ratings: Sequence[float] | np.ndarray) -> float:
    """Kendall's tau-c (Stuart's), as `scipy.stats.kendalltau(variant="c")` gives it."""
    values, grades = np.round(scores, 12), np.asarray(ratings)  # equal fractions must tie
    surplus = 0  # of concordant over discordant pairs
    for grade in np.unique(grades):
        lower, own = np.sort(values[grades < grade]), values[grades == grade]
        surplus += int((np.searchsorted(lower, own) + np.searchsorted(lower, own, "right") - len(lower)).sum())
    classes = min(len(np.unique(values)), len(np.unique(grades)))
    return 2 * surplus * classes / (len(values) ** 2 * (classes - 1))


def flickr_scores(flickr: dict) -> list[float]:
    references = flickr["references"]
    rows = [
        Prediction(
            dialogue_id=str(index),
            turn=1,
            question="",
            prediction=pair["candidate"],
            references=references[pair["image_id"]],
        )
        for index, pair in enumerate(flickr["pairs"])
    ]
    return [item.value for item in spice.measure(rows, MetricOptions()).items["spice"]]


def _report_judges(pairs: list[dict], scores: list[float]) -> None:
    """One point for each rating. The interval resamples images, as their pairs share references."""
    counts = [len(pair["ratings"]) for pair in pairs]
    ours, theirs = np.repeat(scores, counts), np.repeat([pair["f"] for pair in pairs], counts)
    ratings = np.concatenate([pair["ratings"] for pair in pairs])
    images = np.repeat([pair["image_id"] for pair in pairs], counts)
    groups, rng = [np.flatnonzero(images == image) for image in np.unique(images)], np.random.default_rng(0)
    gaps = []
    for _ in range(_RESAMPLES):
        drawn = np.concatenate([groups[index] for index in rng.integers(len(groups), size=len(groups))])
        gaps.append(tau_c(ours[drawn], ratings[drawn]) - tau_c(theirs[drawn], ratings[drawn]))
    low, high = np.quantile(gaps, [0.025, 0.975])
    print(f"tau-c against the judges: {tau_c(ours, ratings):.4f} (target: {TARGET})")
    print(f"  the original: {tau_c(theirs, ratings):.4f}; the difference's 95% interval: {low:+.4f} to {high:+.4f}")


def _facts(graph: str) -> list[Fact]:
    """From FACTUAL's notation: "( dog , is , black ) , ( dog , on , grass )"."""
    tuples = ([part.strip() for part in inside.split(",")] for inside in re.findall(r"\(([^()]*)\)", graph))
    return [
        (one[0], *one[2:]) if one[1:2] == ["is"] else (one[0], " ".join(one[1:-1]), one[-1]) if one[2:] else tuple(one)
        for one in tuples
    ]


def _report_factual(folder: Path) -> None:
    with (folder / "factual_sg_random_test.csv").open(encoding="utf-8") as file:
        gold = [(row["caption"], _facts(row["scene_graph"])) for row in csv.DictReader(file)]
    parser = load_parser()
    parsed, concept = parser.parse(caption for caption, _ in gold), parser.wordnet.concept
    mean = fmean(
        compare(scene_graph(parsed[text], concept), scene_graph(facts, concept)).f_score for text, facts in gold
    )
    print(f"F-score against FACTUAL's {len(gold):,} test graphs: {mean:.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds flickr8k_expert_official_spice.json and FACTUAL's test split")
    folder = parser.parse_args().folder
    flickr = json.loads((folder / "flickr8k_expert_official_spice.json").read_text(encoding="utf-8"))
    print(load_parser().name)
    started = time.process_time()
    scores, original = flickr_scores(flickr), [pair["f"] for pair in flickr["pairs"]]
    print(f"{len(scores):,} pairs in {time.process_time() - started:.1f} s of processor time")
    print(f"mean: {fmean(scores):.4f}; the original's: {fmean(original):.4f}; r = {correlation(scores, original):.3f}")
    _report_judges(flickr["pairs"], scores)
    _report_factual(folder)


if __name__ == "__main__":
    main()
