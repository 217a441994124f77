"""Cuts a turn into spans that a budget can take one by one, and joins the chosen ones into turns again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

import sentencex

from camvr.backbones import Backbone, Exchange, Prompt

LEFT_OUT = "..."  # for a question of which only the answer is given

_CANDIDATES = 64  # past these, only scraps would still fit


@dataclass
class Ruler:
    """Counts a decoder's tokens."""

    text: Callable[[str], int]
    prompt: Callable[[Sequence[Exchange]], int]  # of a question after these turns, with the template and no pictures

    @classmethod
    def of(cls, backbone: Backbone) -> "Ruler":
        return cls(
            lambda text: len(backbone.word_ids(text)), lambda said: len(backbone.prompt_ids(Prompt("?", said), []))
        )

    def past(self, history: Sequence[Exchange]) -> int:
        return self.prompt(history) - self.bare if history else 0

    @cached_property
    def bare(self) -> int:
        """A question's prompt with no past."""
        return self.prompt(())

    @cached_property
    def per_turn(self) -> int:
        """What the template adds to a question and its answer."""
        return self.past([Exchange("a", "a")]) - 2 * self.text("a")


class Span(NamedTuple):
    """A turn, or some sentences of one that is too long."""

    turn: int  # from 0
    question: str
    answer: str
    tokens: int


def _sentences(text: str) -> list[str]:
    """With the space after each, so that together they are the text."""
    starts, place = [0], 0
    for sentence in filter(None, map(str.strip, sentencex.segment("en", text))):
        if (found := text.find(sentence, place)) >= 0:
            starts += [found] * bool(place)
            place = found + len(sentence)
    return [text[start:end] for start, end in pairwise([*starts, len(text)]) if start < end]


def _pieces(text: str, count: Callable[[str], int], most: int) -> Iterator[str]:
    """Sentences, of which one that is too long is halved at a space, or where it has none, anywhere."""
    waiting = _sentences(text)[::-1]
    while waiting:
        piece = waiting.pop()
        if len(piece) < 2 or count(piece.strip()) <= most:
            yield piece
        else:
            middle = piece.rfind(" ", len(piece) // 4, len(piece) // 2) + 1 or len(piece) // 2
            waiting += [piece[middle:], piece[:middle]]


def spans_of(turn: int, said: Exchange, count: Callable[[str], int], most: int) -> list[Span]:
    """Every character of a turn, in order, in spans of at most `most` tokens."""

    def span(question: str, answer: str) -> Span:
        return Span(turn, question, answer, count(question.strip()) + count(answer.strip()))

    if (whole := span(*said)).tokens <= most:
        return [whole]
    pieces = [(piece, "") for piece in _pieces(said.question, count, most)]
    pieces += [("", piece) for piece in _pieces(said.answer, count, most)]
    spans = [span("", "")]
    for question, answer in pieces:
        last = spans[-1]
        longer = span(last.question + question, last.answer + answer)
        if not last.tokens or longer.tokens <= max(most, last.tokens):
            spans[-1] = longer
        else:
            spans.append(span(question, answer))
    return spans


def excerpts(spans: Sequence[Span], chosen: Sequence[int]) -> dict[int, Exchange]:
    """By turn, in the order said. A turn that is all there is as it was said, to the character."""
    turns = {}
    for turn, group in groupby(sorted(chosen), key=lambda index: spans[index].turn):
        own = list(group)
        question, answer = "".join(spans[i].question for i in own), "".join(spans[i].answer for i in own)
        around = (spans[index].turn for index in (own[0] - 1, own[-1] + 1) if 0 <= index < len(spans))
        if turn in around or own[-1] - own[0] >= len(own):
            question, answer = question.strip() or LEFT_OUT, answer.strip()
        turns[turn] = Exchange(question, answer)
    return turns


def all_fit(spans: Sequence[Span], ruler: Ruler, budget: int) -> bool:
    if sum(span.tokens for span in spans) > 2 * budget:  # spares the template a long dialogue
        return False
    return ruler.past(list(excerpts(spans, range(len(spans))).values())) <= budget


def fill(spans: Sequence[Span], order: Sequence[int], ruler: Ruler, budget: int) -> list[int]:
    """Each span of `order` that the budget still has room for, with the template's own tokens."""
    chosen, left = [], budget
    for index in list(dict.fromkeys(order))[: max(_CANDIDATES, budget // 4)]:
        if (cost := spans[index].tokens + (ruler.per_turn if spans[index].answer else 1)) <= left:
            chosen.append(index)
            left -= cost
    while chosen and ruler.past(list(excerpts(spans, chosen).values())) > budget:  # texts may take more together
        chosen.pop()
    return chosen
