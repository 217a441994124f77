"""VisDial's ranking metrics, as the challenge's starter code computes them."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from camvr.data import Dialogue, Prediction
from camvr.data.formats.annotations import read_records, whole_number
from camvr.data.visdial import read_annotations, read_dense
from camvr.metrics.intervals import SHARE, interval
from camvr.plumbing.errors import InputError

NEEDS_RANKS = True

Round = tuple[int, int]  # the image's id, and the round from 1
Submission = list[dict[str, Any]]


class Truth(NamedTuple):
    gt_index: int
    relevance: Sequence[float] | None


def ndcg(ranks: Sequence[int], relevance: Sequence[float]) -> float:
    """Over as many places as there are relevant options, with linear gain."""
    depth = sum(value > 0 for value in relevance)
    found = sum(value / math.log2(rank + 1) for rank, value in zip(ranks, relevance, strict=True) if rank <= depth)
    best = enumerate(sorted(relevance, reverse=True), start=1)
    return found / sum(value / math.log2(rank + 1) for rank, value in best)


def score_ranks(ranks: Mapping[Round, Sequence[int]], truths: Mapping[Round, Truth]) -> dict[str, Any]:
    images = [str(image_id) for image_id, _ in truths]
    places = [ranks[key][truth.gt_index] for key, truth in truths.items()]
    columns: dict[str, Sequence[float]] = {f"recall@{k}": [place <= k for place in places] for k in (1, 5, 10)}
    columns |= {"mean_rank": places, "mrr": [1 / place for place in places]}
    bounds = {"mean_rank": (1, math.inf)}
    metrics = {name: {"all": interval(images, values, bounds.get(name, SHARE))} for name, values in columns.items()}
    rated = {key: truth.relevance for key, truth in truths.items() if truth.relevance and any(truth.relevance)}
    gains = [ndcg(ranks[key], relevance) for key, relevance in rated.items()]
    metrics["ndcg"] = {"all": interval([str(image_id) for image_id, _ in rated], gains, SHARE)}
    return {
        "metrics": metrics,
        "notes": ["ndcg needs the dense annotations: see --dense."] * (bool(truths) and not rated),
    }


def score_file(path: Path, annotations: Path, dense: Path | None = None) -> dict[str, Any]:
    source = read_annotations(annotations)
    relevance = read_dense(dense, source) if dense else {}
    rounds = {(one.image_id, number): entry for one in source.dialogs for number, entry in enumerate(one.rounds, 1)}
    truths = {key: Truth(one.gt_index, relevance.get(key)) for key, one in rounds.items() if one.gt_index is not None}
    if not truths:
        raise InputError(
            f"{annotations}: marks no right answers, as the test split does not. Submit to the leaderboard."
        )
    ranks: dict[Round, list[int]] = {}
    for fields in read_records(path, ("image_id", "round_id", "ranks")):
        image, number = (whole_number(fields.values.get(k), f"{fields.where}: '{k}'") for k in ("image_id", "round_id"))
        if (image, number) not in rounds:
            raise fields.error(f"{annotations} has no round {number} of image {image}. Rounds count from 1.")
        own, size = (
            [whole_number(v, f"{fields.where}: a rank") for v in fields.items("ranks")],
            len(rounds[image, number].options),
        )
        if sorted(own) != list(range(1, size + 1)):
            raise fields.error(f"'ranks' must give each of the {size} options its own rank, from 1 to {size}.")
        if ranks.setdefault((image, number), own) is not own:
            raise fields.error(f"is the second for round {number} of image {image}. Keep one.")
    if missing := [key for key in truths if key not in ranks]:
        raise InputError(
            f"{path}: lacks {len(missing):,} of the {len(truths):,} rounds, such as round {missing[0][1]} of image "
            f"{missing[0][0]}. Rank them all."
        )
    return score_ranks(ranks, truths)


def require(dialogues: Sequence[Dialogue]) -> None:
    for dialogue in dialogues:
        if type(dialogue.extra.get("image_id")) is not int or not any(turn.choices for turn in dialogue.turns):
            raise InputError(
                f"--task visdial needs a file from `camvr data build visdial --candidates`, and dialogue "
                f"'{dialogue.id}' has no image_id or no candidates."
            )


def submission(dialogues: Sequence[Dialogue], predictions: Sequence[Prediction]) -> Submission:
    """Ranks are not read from the written answer, so they stand even if that was cut off."""
    image_ids = {dialogue.id: dialogue.extra["image_id"] for dialogue in dialogues}
    ranked = (row for row in predictions if row.ranks and row.reply_failure in (None, "cut_off"))
    return [{"image_id": image_ids[row.dialogue_id], "round_id": row.turn, "ranks": list(row.ranks)} for row in ranked]


def score_submission(entries: Submission, dialogues: Sequence[Dialogue]) -> dict[str, Any]:
    truths = {
        (dialogue.extra["image_id"], number): Truth(turn.extra["gt_index"], turn.extra.get("relevance"))
        for dialogue in dialogues
        for number, turn in enumerate(dialogue.turns, start=1)
        if "gt_index" in turn.extra
    }
    ranks = {(entry["image_id"], entry["round_id"]): entry["ranks"] for entry in entries}
    scores = score_ranks(ranks, {key: truth for key, truth in truths.items() if key in ranks})
    rounds = sum(bool(turn.choices) for dialogue in dialogues for turn in dialogue.turns)
    if absent := rounds - len(ranks):
        scores["notes"].append(
            f"{absent:,} of {rounds:,} rounds were not ranked, and are not in the submission or in its scores. "
            "The leaderboard needs every round."
        )
    return scores
