"""Whether an answer says what its references say. They stand for the image and the history, which it had to use."""

from collections.abc import Sequence

from camvr.metrics.ccs.answers import Stance
from camvr.metrics.ccs.claims import Claim, read_answer
from camvr.metrics.ccs.judge import Judge, Pair
from camvr.metrics.ccs.turns import Turn
from camvr.metrics.ccs.words import as_sentence, topic, words
from camvr.metrics.matching import is_correct

_VAGUER_CREDIT = 0.5  # for an answer that the reference implies, but that leaves some of it out


def _compare(said: Claim | None, expected: Claim | None) -> float | Pair:
    """The agreement, or the sentences from which the model must judge it."""
    if said is None or expected is None:
        return float(said is expected)
    if Stance.OTHER not in (said.stance, expected.stance):
        return float(said.stance is expected.stance)
    if said.text == expected.text:
        return 1.0
    if said.frame and not topic(said.value) - topic(said.frame):  # it only echoes the question
        return 0.0
    if said.stance is not Stance.OTHER or expected.stance is not Stance.OTHER:
        # A yes or a no is compared with what the other side says by itself: "he looks puzzled".
        return (
            as_sentence(said.value) if said.frame else said.text,
            as_sentence(expected.value) if expected.frame else expected.text,
        )
    return said.text, expected.text


def _comparisons(turn: Turn) -> list[float | Pair]:
    row = turn.row
    if not words(row.prediction):
        return [float(row.prediction in row.references)]
    if is_correct(row):
        return [1.0]
    if row.choices:  # the checker's word is final: "a circle or a square" entails too much
        return [0.0]
    readings = [read_answer(turn.request, reference) for reference in dict.fromkeys(row.references)]
    if turn.request.question:
        return [_compare(turn.reading.direct, reading.direct) for reading in readings]
    remarks = [(said.text, one.claims[0].text) for one in readings if one.claims for said in turn.reading.claims]
    return [0.0, *remarks]


def grounding(turns: Sequence[Turn], judge: Judge) -> list[float]:
    """For each of these turns, all with references, its agreement with the nearest one."""
    comparisons = [[1.0] if 1.0 in own else own for own in map(_comparisons, turns)]
    pairs = [pair for own in comparisons for pair in own if isinstance(pair, tuple)]
    verdicts = judge.verdicts([*pairs, *((expected, said) for said, expected in pairs)], "CCS: references")

    def agreement(comparison: float | Pair) -> float:
        if not isinstance(comparison, tuple):
            return comparison
        said, expected = comparison
        return max(verdicts[said, expected].entailment, _VAGUER_CREDIT * verdicts[expected, said].entailment)

    return [max(map(agreement, own)) for own in comparisons]
