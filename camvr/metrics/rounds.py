"""ChatIR's, PlugIR's and MAQIU's scores, from the place of the target after each round."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from camvr.metrics.intervals import POSITIVE, SHARE, interval
from camvr.metrics.table import Runs, format_interval
from camvr.plumbing.tables import Table, format_table, printable

Ranks = Sequence[int]  # from 0, for round 0 and each later one

logger = logging.getLogger(__name__)


def round_values(ranks: Ranks, k: int) -> dict[str, np.ndarray]:
    """For each round: whether the target has been in the top k so far, whether it is now, and their mean."""
    recall = (np.asarray(ranks) < k).astype(float)
    hit = np.maximum.accumulate(recall)
    return {f"hit@{k}": hit, f"recall@{k}": recall, f"mhr@{k}": (hit + recall) / 2}


def dialogue_values(ranks: Ranks, k: int) -> dict[str, float]:
    """Means over the rounds after round 0, of which there must be one, and the Best log Rank Integral."""
    best = np.log(np.minimum.accumulate(ranks) + 1)
    means = {name: float(values[1:].mean()) for name, values in round_values(ranks, k).items()}
    return means | {"bri": float((best[:-1] + best[1:]).mean() / 2)}


def score_rounds(ranks: Sequence[Ranks], targets: Sequence[str], k: int = 10) -> dict[str, Any]:
    """Intervals are over the `targets`, since dialogues about one picture are not independent."""
    by_round: dict[str, dict[str, Any]] = {}
    rounds = [round_values(own, k) for own in ranks]
    for number in range(max(map(len, ranks))):
        rows = [row for row, own in enumerate(ranks) if number < len(own)]
        for name in rounds[0]:
            summary = interval([targets[row] for row in rows], [rounds[row][name][number] for row in rows], SHARE)
            by_round.setdefault(name, {})[str(number)] = summary
    wholes = {row: dialogue_values(own, k) for row, own in enumerate(ranks) if len(own) > 1}
    metrics = {
        name: {
            "all": interval(
                [targets[row] for row in wholes],
                [values[name] for values in wholes.values()],
                POSITIVE if name == "bri" else SHARE,
            )
        }
        for name in (*by_round, "bri")
    }
    return {"metrics": metrics, "by_round": by_round}


def _table(runs: Runs) -> Table:
    """A column for each run, all on the same dialogues."""
    rows, first = [["metric", "round", "n", *runs]], next(iter(runs.values()))
    for name in first["metrics"]:
        groups = {
            number: [scores["by_round"][name][number] for scores in runs.values()]
            for number in first["by_round"].get(name, ())
        }
        groups["all"] = [scores["metrics"][name]["all"] for scores in runs.values()]
        for group, summaries in groups.items():
            cells = [format_interval(summary, 1 if name == "bri" else 100) for summary in summaries]
            rows.append([name, group, str(summaries[0]["n"] if summaries[0] else 0), *cells])
    return rows


def format_rounds(runs: Runs, style: str = "terminal") -> str:
    notes = [
        f"Among {next(iter(runs.values()))['run']['pictures']:,} pictures, with 95% intervals. Scores are "
        "times 100, but for bri, where lower is better. 'all' is the mean over the rounds after round 0.",
        *(f"({name}) {note}" for name, scores in runs.items() for note in scores["notes"]),
    ]
    if style == "csv":
        logger.info("%s", "\n".join(map(printable, notes)))
    return format_table(_table(runs), style, notes=notes, labels=2)
