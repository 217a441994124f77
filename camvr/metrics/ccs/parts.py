"""Each turn's consistency, grounding and continuity, and the score that they make together."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import Literal, NamedTuple, Protocol

import numpy as np

from camvr.data import Prediction
from camvr.metrics.accuracy import chosen_option, is_correct
from camvr.metrics.ccs.claims import Claim, Reading, read_answer, read_caption
from camvr.metrics.ccs.english import (
    PREPOSITION,
    Request,
    Stance,
    acknowledges,
    as_sentence,
    plain,
    read_request,
    share_a_word,
    singular,
    topic,
    values,
    words,
)
from camvr.metrics.measured import Item, Measured
from camvr.metrics.tokens import normalize

Pair = tuple[str, str]  # premise, hypothesis

_MOST_COMPARED = 3  # earlier claims for each new one, so that the model's work per turn does not grow with the dialogue

# Cosines. With the default model "daytime" and "night" have about 0.2, "hat" and "cap" 0.33, "big" and "large" 0.5.
_FAINT, _UNRELATED = 0.15, 0.24
RELATED_TO_CAPTION = 0.32
RELATED_TO_ANSWER = 0.45  # stricter, since each earlier answer is another chance of a false alarm

_NEGLIGIBLE = 0.02  # a conflict that cannot reach this is not worth the model's time
_VAGUER_CREDIT = 0.5  # for an answer that the reference implies, but that leaves some of it out
_RECITAL_WORDS = 2  # "yes" and "it is white" may well answer two questions


class Verdict(NamedTuple):
    entailment: float
    contradiction: float


class Judge(Protocol):
    def verdicts(self, pairs: Iterable[Pair], title: str) -> Mapping[Pair, Verdict]:
        """At least for these pairs. `title` is for the progress bar."""

    def word_vector(self, word: str) -> np.ndarray:
        """Of unit length. Related words have a high cosine."""


@dataclass(frozen=True)
class Turn:
    """A row in its dialogue, with the earlier claims that still bind it."""

    row: Prediction
    request: Request
    reading: Reading
    caption: tuple[Claim, ...]  # while it holds
    history: tuple[Claim, ...]  # the model's earlier claims that still hold, oldest first
    recited: bool  # the very words that it gave to a question on something else


def _answer(row: Prediction) -> str:
    """A bare letter stands for its option."""
    return (len(row.prediction.strip(" ().")) == 1 and chosen_option(row)) or row.prediction


def _turns_of(rows: Sequence[Prediction]) -> Iterator[Turn]:
    caption = read_caption(next((row.caption for row in rows if row.caption), ""))
    history: dict[str, tuple[Claim, ...]] = {}  # by the picture spoken of
    first_asked: dict[str, Request] = {}
    in_view: tuple[str, ...] = ()
    for row in rows:
        request = read_request(row.question)
        if request.edits or (in_view and row.image and tuple(row.image) != in_view):
            caption, history = (), {}
        elif not request.question:  # the user may be correcting a fact
            history = {
                picture: tuple(claim for claim in claims if not share_a_word(claim.topic, request.topic))
                for picture, claims in history.items()
            }
        in_view = tuple(row.image) or in_view
        if row.reply_failure:  # the question still moves the dialogue on, but nothing was claimed
            continue
        reading, earlier = read_answer(request, _answer(row)), history.get(request.picture, ())
        first = first_asked.setdefault(normalize(row.prediction), request)
        recited = first is not request and not share_a_word(first.topic, request.topic)
        yield Turn(row, request, reading, () if request.picture else caption, earlier, recited)
        history[request.picture] = earlier + reading.claims


def read_turns(rows: Sequence[Prediction]) -> list[Turn]:
    """In the order of dialogue and turn, whatever the order of the rows. Turns without an answer are left out."""
    ordered = sorted(rows, key=lambda row: (row.dialogue_id, row.turn))
    return [turn for _, own in groupby(ordered, lambda row: row.dialogue_id) for turn in _turns_of(list(own))]


class Relevance:
    """Which claims are about the same thing, by the NLI model's own word vectors."""

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.vectors: dict[frozenset[str], np.ndarray] = {}

    def _matrix(self, topic: frozenset[str]) -> np.ndarray:
        if topic not in self.vectors:
            self.vectors[topic] = np.stack([self.judge.word_vector(singular(word)) for word in sorted(topic)])
        return self.vectors[topic]

    def _matches(self, premise: Claim, claim: Claim) -> np.ndarray:
        """For each word that the claim is about, its best cosine with a word of the premise."""
        if not (premise.words and claim.topic):
            return np.array([float(premise.topic == claim.topic)])
        return (self._matrix(claim.topic) @ self._matrix(premise.words).T).max(axis=1).round(6)

    def weight(self, premise: Claim, claim: Claim, related: float) -> float:
        """From 0 to 1: whether the premise speaks of everything that the claim is about."""
        return float(np.clip((self._matches(premise, claim).min() - _UNRELATED) / (related - _UNRELATED), 0, 1))

    def faint(self, first: Claim, second: Claim) -> bool:
        """Whether two claims may be related, although their words do not settle it."""
        best = max(self._matches(first, second).min(), self._matches(second, first).min())
        return bool(_FAINT <= best < RELATED_TO_ANSWER)

    def nearest(self, claim: Claim, earlier: Sequence[Claim]) -> list[Claim]:
        """The latest wins a tie."""
        others = [other for other in dict.fromkeys(reversed(earlier)) if other.text != claim.text]
        others.sort(key=lambda other: -self._matches(other, claim).mean() - self._matches(claim, other).mean())
        return others[:_MOST_COMPARED]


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


def _turn_suspicions(turn: Turn, relevance: Relevance) -> Iterator[_Suspicion]:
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
    """For each turn, 1 less its strongest conflict with earlier answers or the caption. No reference is read.

    An NLI model calls almost any two sentences on different things a contradiction: "The plates are orange" and "The
    bowls are white". So one counts only as far as a claim also entails another answer to the other's question.
    """
    relevance, conflicts = Relevance(judge), [0.0] * len(turns)
    pending = [(index, one) for index, turn in enumerate(turns) for one in _turn_suspicions(turn, relevance)]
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


def _compare_claims(said: Claim | None, expected: Claim | None) -> float | Pair:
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


def _against_references(turn: Turn) -> list[float | Pair]:
    row = turn.row
    if not words(row.prediction):
        return [float(row.prediction in row.references)]
    if is_correct(row):
        return [1.0]
    if row.choices:  # the checker's word is final: "a circle or a square" entails too much
        return [0.0]
    readings = [read_answer(turn.request, reference) for reference in dict.fromkeys(row.references)]
    if turn.request.question:
        return [_compare_claims(turn.reading.direct, reading.direct) for reading in readings]
    remarks = [(said.text, one.claims[0].text) for one in readings if one.claims for said in turn.reading.claims]
    return [0.0, *remarks]


def grounding(turns: Sequence[Turn], judge: Judge) -> list[float]:
    """For each of these turns, all with references, its agreement with the nearest one.

    The references stand for the image and the history, which the answer had to use. So with only one, another true
    answer to an open question may get nothing.
    """
    comparisons = [[1.0] if 1.0 in own else own for own in map(_against_references, turns)]
    pairs = [pair for own in comparisons for pair in own if isinstance(pair, tuple)]
    verdicts = judge.verdicts([*pairs, *((expected, said) for said, expected in pairs)], "CCS: references")

    def agreement(comparison: float | Pair) -> float:
        if not isinstance(comparison, tuple):
            return comparison
        said, expected = comparison
        return max(verdicts[said, expected].entailment, _VAGUER_CREDIT * verdicts[expected, said].entailment)

    return [max(map(agreement, own)) for own in comparisons]


def takes_up(turn: Turn) -> bool:
    """Continuity: false for silence, a refusal, an echo, a stock phrase, and an answer of the wrong form."""
    if not turn.request.question:
        return bool(turn.reading.claims)
    if not (direct := turn.reading.direct) or not direct.fits:
        return False
    if not direct.frame or direct.sort in ("color", "count"):
        return True
    said = topic(direct.value)
    if turn.recited and len(said) >= _RECITAL_WORDS:
        return False
    offers_choice = " or " in turn.request.question
    return bool(said - turn.request.topic) or (offers_choice and bool(said) and " or " not in direct.value)


def _wants_an_answer(turn: Turn) -> bool:
    """A setup that "OK." answers would give its points to any model."""
    references = turn.row.references
    return bool(references) and bool(turn.request.question or not any(acknowledges(plain(one)) for one in references))


def score_turns(rows: Sequence[Prediction], judge: Judge) -> Measured:
    """The Contextual Coherence Score of each turn, from its three parts."""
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
