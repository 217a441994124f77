"""Scores as a table, in percent."""

from collections.abc import Mapping
from typing import Any

Table = list[list[str]]  # the first row is the header

_TITLES = {"all": "all", "turn_1": "turn 1", "turn_2_3": "turns 2-3", "turn_4_plus": "turns 4+"}


def _cell(summary: Mapping[str, float] | None) -> str:
    if summary is None:
        return "-"
    return f"{100 * summary['value']:.1f} [{100 * summary['low']:.1f}, {100 * summary['high']:.1f}]"


def score_table(runs: Mapping[str, Mapping[str, Any]], section: str = "metrics") -> Table:
    """A column for each run of the same data, and a row for each metric and bucket (or kind, for "by_kind")."""
    rows = [["metric", "turns", "n", *runs]]
    for metric, buckets in next(iter(runs.values()))[section].items():
        for bucket, summary in buckets.items():
            cells = [_cell(scores[section][metric][bucket]) for scores in runs.values()]
            rows.append([metric, _TITLES.get(bucket, bucket), str(summary["n"] if summary else 0), *cells])
    return rows


def format_scores(runs: Mapping[str, Mapping[str, Any]], *, section: str = "metrics", style: str = "terminal") -> str:
    table = score_table(runs, section)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join(cell.ljust(widths[i]) if i < 2 else cell.rjust(widths[i]) for i, cell in enumerate(row))
        for row in table
    ]
    lines.append("Percent, with a 95% bootstrap interval over dialogues.")
    if unscored := next(iter(runs.values())).get("unscored_turns"):
        lines.append(f"Turns that have no references, and so are not scored: {unscored}.")
    return "\n".join(lines)
