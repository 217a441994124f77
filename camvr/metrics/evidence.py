"""How much of the turns that an answer needs reached the decoder."""

from collections.abc import Sequence
from statistics import fmean

from camvr.data import Prediction
from camvr.metrics.measured import Item, Measured, MetricOptions
from camvr.plumbing.errors import InputError


def is_recorded(rows: Sequence[Prediction]) -> bool:
    dependent = [row for row in rows if row.depends_on]
    return bool(dependent) and all(row.evidence_shares for row in dependent)


def require(rows: Sequence[Prediction], options: MetricOptions) -> None:
    if not (dependent := [row for row in rows if row.depends_on]):
        raise InputError("evidence scores turns that have 'depends_on', and no turn has. Add it, or drop this metric.")
    if lacking := [row for row in dependent if len(row.evidence_shares) != len(row.depends_on)]:
        raise InputError(
            f"evidence needs 'evidence_shares', which {len(lacking):,} of the {len(dependent):,} turns with "
            f"'depends_on' lack, such as turn {lacking[0].turn} of '{lacking[0].dialogue_id}'. "
            "`camvr eval --metrics evidence` records them."
        )


def measure(rows: Sequence[Prediction], options: MetricOptions) -> Measured:
    items = {"evidence": [Item(row, fmean(row.evidence_shares)) for row in rows if row.depends_on]}
    note = "evidence is the share of a turn's depends_on that reached the decoder, each by its text's tokens."
    if pictures := [Item(row, fmean(row.evidence_pictures)) for row in rows if row.evidence_pictures]:
        items["evidence_pictures"] = pictures
        note += " evidence_pictures is the share of their pictures that did."
    return Measured(items, note=note)
