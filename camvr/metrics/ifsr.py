"""The instruction-following success rate, for whole instructions and for their steps."""

from collections import defaultdict
from collections.abc import Sequence

from camvr.data import Prediction
from camvr.metrics.matching import is_correct
from camvr.metrics.measured import Item, Measured, MetricOptions


def measure(rows: Sequence[Prediction], options: MetricOptions) -> Measured:
    """An instruction counts at its last step, as 1 if every step is right. A lone turn is an instruction."""
    steps = [Item(row, is_correct(row)) for row in rows if row.references]
    instructions = defaultdict(list)
    for step in steps:
        instructions[step.row.dialogue_id, step.row.instruction_id or step.row.turn].append(step)
    wholes = [
        Item(max((step.row for step in own), key=lambda row: row.turn), all(step.value for step in own))
        for own in instructions.values()
    ]
    return Measured({"ifsr": wholes, "ifsr_step": steps})
