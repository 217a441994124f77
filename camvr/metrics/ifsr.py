"""The instruction-following success rate, for whole instructions and for their steps."""

from collections import defaultdict
from collections.abc import Sequence

from camvr.data import Prediction
from camvr.metrics.accuracy import is_correct
from camvr.metrics.measured import Item, Measured, MetricOptions, scorable


def _instruction(row: Prediction) -> tuple[str, str | int]:
    return row.dialogue_id, row.instruction_id or row.turn


def measure(rows: Sequence[Prediction], options: MetricOptions) -> Measured:
    """An instruction counts at its last step, as 1 if every step is right. A lone turn is an instruction.

    One with a step that got no answer is left out even if another is wrong: keeping only those would bias the rate.
    So is one that needs a turn which the rows lack, as after `--turns dependent`.
    """
    steps = [Item(row, is_correct(row)) for row in scorable(rows)]
    unfinished = {_instruction(row) for row in rows if row.references and row.reply_failure}
    there = {(row.dialogue_id, row.turn) for row in rows}
    parts = (row for row in rows if row.instruction_id)
    partial = {_instruction(row) for row in parts if any((row.dialogue_id, one) not in there for one in row.depends_on)}
    instructions = defaultdict(list)
    for step in steps:
        instructions[_instruction(step.row)].append(step)
    wholes = [
        Item(max((step.row for step in own), key=lambda row: row.turn), all(step.value for step in own))
        for key, own in instructions.items()
        if key not in unfinished and key not in partial
    ]
    note = f"ifsr leaves out {len(partial):,} instructions that need turns which are not among the predictions."
    return Measured({"ifsr": wholes, "ifsr_step": steps}, note=note * bool(partial))
