"""Whether a turn contradicts the model's earlier answers or the caption. No reference is read.

An NLI model calls almost any two sentences on different things a contradiction: "The plates are orange" and "The bowls
are white". So a contradiction counts only as far as one claim also entails another answer to the other's question.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal, NamedTuple

from camvr.metrics.ccs.claims import Claim
from camvr.metrics.ccs.judge import Judge, Pair
from camvr.metrics.ccs.relevance import RELATED_TO_ANSWER, RELATED_TO_CAPTION, Relevance
from camvr.metrics.ccs.turns import Turn
from camvr.metrics.ccs.words import PREPOSITION, singular, topic, values

_NEGLIGIBLE = 0.02  # a conflict that cannot reach this is not worth the model's time


class _Test(NamedTuple):
    pair: Pair
    label: Literal["entailment", "contradiction"]


class _Suspicion(NamedTuple):
    strength: float  # to be multiplied by the chance of each test's label
    tests: tuple[_Test, ...]


def _stated_values(text: str, claim: Claim) -> list[str]:
    """What a free sentence, such as a caption, may give as the answer to the claim's question."""
    if not (asked := "|".join(sorted(f"{singular(word)}s?|{word}" for word in claim.topic))):
        return []
    if claim.sort in ("color", "count"):  # "a red city bus", "the bus is red"
        beside = r"{0}(?: (?!{2} )\w+){{0,2}} (?:{1})\b|\b(?:{1}) (?:is|are)(?: \w+)? {0}"
        return [
            value for value in values(claim.sort, text) if re.search(beside.format(value, asked, PREPOSITION), text)
        ]
    # "a tabby cat" has the kind before the noun; "a man holding a kite" has the answer after the question's words.
    pattern = rf"(\w+) (?:{asked})\b" if claim.sort == "kind" else rf".*\b(?:{asked}) ((?:an? |the )?\w+(?: \w+)?)"
    return re.findall(pattern, text)[:1]


def _rivals(premise: Claim, claim: Claim) -> list[str]:
    """The other answers to the claim's question that the premise might support."""
    if not claim.frame:
        return [claim.denial] if claim.denial else []
    if premise.frame:
        # An unusual wording hides the sort of a question, but not that of its answer.
        known, other = (premise, claim) if premise.sort else (claim, premise)
        alike = known.sort == other.sort or (not other.sort and other.value in values(known.sort, other.value))
        offered = [premise.value] if alike else []
    else:
        offered = [] if premise.negative else _stated_values(premise.text.lower(), claim)
    own = topic(claim.value)
    # "white" and "white and blue" differ in detail only.
    return [claim.answered(value) for value in offered if not (topic(value) <= own or own <= topic(value))]


def _entailed(premise: Claim, claim: Claim) -> list[_Test]:
    return [_Test((premise.text, rival), "entailment") for rival in _rivals(premise, claim)]


def _suspicions(premise: Claim, claim: Claim, weight: float) -> Iterator[_Suspicion]:
    contradicted = _Test((premise.text, claim.text), "contradiction")
    for entailed in _entailed(premise, claim):
        yield _Suspicion(weight, (entailed, contradicted))


def _of_turn(turn: Turn, relevance: Relevance) -> Iterator[_Suspicion]:
    for new in turn.reading.claims:
        for sentence in relevance.nearest(new, turn.caption):
            yield from _suspicions(sentence, new, relevance.weight(sentence, new, RELATED_TO_CAPTION))
        nearest = relevance.nearest(new, turn.history)
        for old in nearest:
            forward, backward = (relevance.weight(*pair, RELATED_TO_ANSWER) for pair in ((old, new), (new, old)))
            if old.sort and old.sort == new.sort:  # the boat's roof has a colour of its own
                forward = backward = min(forward, backward)
            yield from _suspicions(old, new, forward)
            yield from _suspicions(new, old, backward)
        # Word vectors miss many links, such as "daytime" and "night". Entailment both ways stands in for them.
        if nearest and relevance.faint(old := nearest[0], new):
            for tests in product(_entailed(old, new), _entailed(new, old)):
                yield _Suspicion(1.0, (*tests, _Test((old.text, new.text), "contradiction")))


def consistency(turns: Sequence[Turn], judge: Judge) -> list[float]:
    """For each turn, 1 less its strongest conflict."""
    relevance, conflicts = Relevance(judge), [0.0] * len(turns)
    pending = [(index, one) for index, turn in enumerate(turns) for one in _of_turn(turn, relevance)]
    # One test of each suspicion at a time, since most fail the first.
    while pending := [(index, one) for index, one in pending if one.strength >= _NEGLIGIBLE]:
        verdicts = judge.verdicts((one.tests[0].pair for _, one in pending), "CCS: consistency")
        tested, pending = pending, []
        for index, (strength, (test, *rest)) in tested:
            strength *= getattr(verdicts[test.pair], test.label)
            if rest:
                pending.append((index, _Suspicion(strength, tuple(rest))))
            else:
                conflicts[index] = max(conflicts[index], strength)
    return [1 - conflict for conflict in conflicts]
