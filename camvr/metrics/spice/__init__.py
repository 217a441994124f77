"""SPICE (Anderson et al., 2016): the F-score of an answer's scene graph against its references'."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from camvr.data import Prediction
from camvr.metrics.measured import Item, Measured, MetricOptions, scorable
from camvr.metrics.spice.graph import KINDS, Pair
from camvr.metrics.spice.original import Original
from camvr.metrics.spice.parser import Parser
from camvr.metrics.spice.sources import fetch, load_parser

__all__ = ["fetch", "measure", "require"]


@cache
def _working_original(folder: Path) -> Original:
    original = Original(folder)
    original.compare([("a dog", ("a dog",))])  # it has many ways to fail, which must show before any generation
    return original


def _scorer(options: MetricOptions) -> Original | Parser:
    return _working_original(Path(options.spice_jars).absolute()) if options.spice_jars else load_parser()


def require(rows: Sequence[Prediction], options: MetricOptions) -> None:
    _scorer(options)


def _pair(row: Prediction) -> Pair:
    return row.prediction, tuple(row.references)


def measure(rows: Sequence[Prediction], options: MetricOptions) -> Measured:
    if not (rows := scorable(rows)):
        return Measured({"spice": []})
    scorer = _scorer(options)
    alone: list[Pair] = [("", (text,)) for row in rows for text in row.references]  # to count each one's tuples
    pairs = sorted({*map(_pair, rows), *alone})
    counts = dict(zip(pairs, scorer.compare(pairs), strict=True))
    scored = {name: [(row, counts[_pair(row)][name]) for row in rows] for name in KINDS}
    overall = scored.pop("spice")
    empty_references = sum(not counts[pair]["spice"].expected for pair in alone)
    empty_turns = sum(not one.expected for _, one in overall)
    caveat = "" if options.spice_jars else ", so it is not comparable with the original SPICE's values"
    return Measured(
        {"spice": [Item(row, one.f_score) for row, one in overall if one.expected]},
        parts={name: [Item(row, one.f_score) for row, one in own if one.expected] for name, own in scored.items()},
        details={
            "parser": scorer.name,
            "references": len(alone),
            "references_without_tuples": empty_references,
            "turns_without_tuples": empty_turns,
        },
        note=f"spice is parsed by {scorer.name}{caveat}. {empty_references:,} of {len(alone):,} references have no "
        f'tuples, as "yes" and "no" have none, so {empty_turns:,} of {len(rows):,} turns are left out.',
    )
