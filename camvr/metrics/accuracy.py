"""The share of turns that are right."""

from collections.abc import Sequence

from camvr.data import Prediction
from camvr.metrics.matching import is_correct
from camvr.metrics.measured import Item, Measured, MetricOptions


def measure(rows: Sequence[Prediction], options: MetricOptions) -> Measured:
    return Measured({"acc": [Item(row, is_correct(row)) for row in rows if row.references]})
