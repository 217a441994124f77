"""Scores as a table. Files hold fractions, and tables show them times 100."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any

from camvr.metrics.intervals import Summary
from camvr.plumbing.tables import EMPTY, Table, format_table, printable

Runs = Mapping[str, Mapping[str, Any]]  # by name, the content of each run's metrics.json

_UNSCALED = ("mean_rank",)
_ENDS = ("value", "low", "high")
_GROUPS = {"metrics": "turns", "parts": "turns", "by_kind": "kind", "by_distance": "distance", "by_turn": "turn"}
_NOTHING = {"by_kind": "No scored turn has a kind.", "by_distance": "No scored turn has depends_on."}

logger = logging.getLogger(__name__)


def scale(metric: str) -> int:
    return 1 if metric in _UNSCALED else 100


def _has_interval(summary: Summary) -> bool:
    return summary["low"] != summary["high"]  # both None, or equal in a file from before they could be


def format_interval(summary: Summary | None, factor: int = 100, *, signed: bool = False) -> str:
    if summary is None:
        return EMPTY
    spec = f"{'+' if signed else ''}z.{1 if factor == 100 else 2}f"
    if not _has_interval(summary):
        return format(factor * summary["value"], spec)
    return "{} [{}, {}]".format(*(format(factor * summary[end], spec) for end in _ENDS))


def _title(group: str, section: str) -> str:
    found = re.fullmatch(r"turn_(\d+)(_plus|_\d+)?", group) if section == "metrics" else None
    if not found:
        return group
    return f"turns {found[1]}{found[2].replace('_plus', '+').replace('_', '-')}" if found[2] else f"turn {found[1]}"


def _places(runs: Runs, sections: Sequence[str]) -> list[tuple[str, str, str]]:
    """Each section, metric and group that any run has."""
    places: dict[tuple[str, str], dict[str, Any]] = {}
    for section in sections:
        for scores in runs.values():
            for metric, groups in scores.get(section, {}).items():
                places.setdefault((section, metric), {}).update(groups)
    return [(*key, group) for key, groups in places.items() for group in groups]


def _at(scores: Mapping[str, Any], section: str, metric: str, group: str) -> Summary | None:
    return scores.get(section, {}).get(metric, {}).get(group)


def _counts_queries(runs: Runs) -> bool:
    return any(scores.get("unit") == "queries" for scores in runs.values())


def _group_heading(runs: Runs, section: str) -> str:
    return "queries" if _counts_queries(runs) else _GROUPS[section]


def score_table(runs: Runs, *sections: str, differences: Runs | None = None) -> Table:
    """A row for each metric and group, and a column for each run, then for each difference from the first run."""
    differences, sections = differences or {}, sections or ("metrics",)
    against = [f"{name} vs {next(iter(runs))}" for name in differences]
    rows = [["metric", _group_heading(runs, sections[0]), "n", *runs, *against]]
    for section, metric, group in _places(runs, sections):
        own = [_at(scores, section, metric, group) for scores in runs.values()]
        gaps = [_at(scores, section, metric, group) for scores in differences.values()]
        counts = "/".join(dict.fromkeys(str(summary["n"]) for summary in own if summary)) or "0"
        cells = [format_interval(summary, scale(metric)) for summary in own]
        cells += [format_interval(gap, scale(metric), signed=True) for gap in gaps]
        rows.append([metric, _title(group, section), counts, *cells])
    return rows


def tallies(scores: Mapping[str, Any]) -> dict[str, str]:
    """What stands beside a run's scores and is no percentage: the past's mean tokens, and failed replies by cause."""
    past = {"past_tokens": f"{scores['past_tokens']['mean']:.1f}"} if "past_tokens" in scores else {}
    failures = scores.get("reply_failures", {})
    if list(failures) == ["not_asked"] and list(scores["metrics"]) == ["evidence"]:
        return past
    return past | {f"replies_{cause}": str(count) for cause, count in failures.items()}


def tally_rows(runs: Runs, differences: Runs) -> Table:
    """Further rows for `score_table`."""
    by_run = list(map(tallies, runs.values()))
    return [
        [name, "all", "", *(own.get(name, EMPTY if name == "past_tokens" else "0") for own in by_run)]
        + [""] * len(differences)
        for name in dict.fromkeys(name for own in by_run for name in own)
    ]


def figures(summary: Summary | None, factor: int = 100) -> list[str]:
    """The value, low, high and n, as CSV has them."""
    if summary is None:
        return ["", "", "", "0"]
    return [
        *(f"{factor * summary[end]:z.4f}" if end == "value" or _has_interval(summary) else "" for end in _ENDS),
        str(summary["n"]),
    ]


def _long_table(runs: Runs, sections: Sequence[str], differences: Runs) -> Table:
    """One number a cell."""
    paired = ["difference", "difference_low", "difference_high", "difference_n"] if differences else []
    rows = [["run", "metric", _group_heading(runs, sections[0]), *_ENDS, "n", *paired]]
    for name, scores in runs.items():
        for section, metric, group in _places(runs, sections):
            sources = [scores, differences.get(name, {})] if differences else [scores]
            cells = [cell for one in sources for cell in figures(_at(one, section, metric, group), scale(metric))]
            rows.append([name, metric, group, *cells])
        rows += [[name, key, "all", value, "", "", "", *[""] * len(paired)] for key, value in tallies(scores).items()]
    return rows


def score_notes(runs: Runs, *, paired: bool = False) -> list[str]:
    """How to read the tables, then what the metrics have to say. A note that not every run has names its runs."""
    unscaled = [name for name in _UNSCALED if any(name in scores["metrics"] for scores in runs.values())]
    but = f" (but for {', '.join(unscaled)})" if unscaled else ""
    unit = "queries" if _counts_queries(runs) else "dialogues"
    notes = [f"Scores times 100{but}, with a 95% interval over {unit} where there are enough to give one."]
    if paired:
        notes.append("'B vs A' is B minus A on the same turns, with a 95% paired interval.")
        if any(list(groups) == ["all"] for scores in runs.values() for groups in scores["metrics"].values()):
            notes.append("A benchmark's own metrics are not kept turn by turn, so they have no paired difference.")
    if any("past_tokens" in scores for scores in runs.values()):
        notes.append("past_tokens is the mean number of the decoder's tokens that the past took, and no percentage.")
    owners: dict[str, list[str]] = {}
    for name, scores in runs.items():
        own = list(scores.get("notes", ()))
        if unscored := scores.get("unscored_turns"):
            reach = "only ccs_consistency scores" if "ccs_consistency" in scores["metrics"] else "are not scored"
            own.append(f"Turns that have no references, and so {reach}: {unscored}.")
        for note in dict.fromkeys(own):
            owners.setdefault(note, []).append(name)
    return notes + [note if len(own) == len(runs) else f"({', '.join(own)}) {note}" for note, own in owners.items()]


def format_scores(
    runs: Runs, *, section: str = "metrics", style: str = "terminal", differences: Runs | None = None
) -> str:
    """Sub-scores follow the buckets. For CSV the notes are logged, so that the text is a table and nothing else."""
    sections = (section, "by_kind" if _counts_queries(runs) else "parts") if section == "metrics" else (section,)
    notes = score_notes(runs, paired=bool(differences))
    if section in _NOTHING and not _places(runs, sections):
        notes.insert(0, _NOTHING[section])
    if style == "csv":
        logger.info("%s", "\n".join(map(printable, notes)))
        return format_table(_long_table(runs, sections, differences or {}), style)
    rows = score_table(runs, *sections, differences=differences) + tally_rows(runs, differences or {})
    return format_table(rows, style, notes=notes, labels=2)
