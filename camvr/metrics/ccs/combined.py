"""The Contextual Coherence Score of each turn, from its three parts."""

from collections.abc import Sequence

from camvr.data import Prediction
from camvr.metrics.ccs.answers import acknowledges
from camvr.metrics.ccs.consistency import consistency
from camvr.metrics.ccs.continuity import takes_up
from camvr.metrics.ccs.grounding import grounding
from camvr.metrics.ccs.judge import Judge
from camvr.metrics.ccs.turns import Turn, read_turns
from camvr.metrics.ccs.words import plain
from camvr.metrics.measured import Item, Measured


def _wants_an_answer(turn: Turn) -> bool:
    """A setup that "OK." answers would give its points to any model."""
    references = turn.row.references
    return bool(references) and bool(turn.request.question or not any(acknowledges(plain(one)) for one in references))


def score_turns(rows: Sequence[Prediction], judge: Judge) -> Measured:
    turns = read_turns(rows)
    consistent = list(zip(turns, consistency(turns, judge), strict=True))
    scored = [(turn, value) for turn, value in consistent if _wants_an_answer(turn)]
    whole, continuity, grounded = [], [], []
    for (turn, steady), agreement in zip(scored, grounding([turn for turn, _ in scored], judge), strict=True):
        # What agrees with the reference is an answer in any form, even "I can't tell".
        continuous = max(float(takes_up(turn)), agreement)
        whole.append(Item(turn.row, continuous * (steady + agreement) / 2))
        continuity.append(Item(turn.row, continuous))
        grounded.append(Item(turn.row, agreement))
    return Measured(
        {"ccs": whole, "ccs_consistency": [Item(turn.row, value) for turn, value in consistent]},
        parts={"ccs_continuity": continuity, "ccs_grounding": grounded},
        details={"checked_turns": sum(bool(turn.reading.claims and (turn.caption or turn.history)) for turn in turns)},
    )
