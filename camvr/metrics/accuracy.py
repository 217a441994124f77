"""The share of turns that are right."""

from collections.abc import Sequence

from camvr.data import Prediction
from camvr.metrics.matching import is_correct
from camvr.metrics.measured import Item, Measured, MetricOptions


def measure(rows: Sequence[Prediction], options: MetricOptions) -> Measured:
    items = [Item(row, is_correct(row)) for row in rows if row.references]
    is_open = any(not item.value and not item.row.choices for item in items)
    note = "acc needs an answer without choices to equal a reference, apart from case, articles and punctuation."
    return Measured({"acc": items}, note=note if is_open else "")
