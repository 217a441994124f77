"""Makes a question's two dialogues, one for each official task.

Gold history is replayed, and a question's answers, choices and rationales all give one another away, as can another
question on the image. So the tasks never share a dialogue, and nothing but its own question precedes an official turn.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase

from camvr.data.aokvqa.annotations import Question
from camvr.data.published import BLANK
from camvr.data.records import Dialogue, Turn

_HOLD = "Keep this question in mind, and do not answer it yet: {}"
_HELD = "Which of these answers my question?"
_PICK = "Answer with the text of the right option."
_BRIEF = "Answer with a single word or phrase."
_ASIDE = "Here is another question, for later. Do not answer it now: {}"
_WHY = "Explain your answer to my {}."
_CORRECTION = 'The answer that I had in mind is "{}". Explain why it answers my {}.'
_AGREED = "OK."

_FILLER = re.compile(r"\b(?:a|an|the|is|are|was|were|be|it|its|he|she|they|theyre|there|this|that|these|those|of)\b")
# The writers of rationales saw the right choice as "a", which the published order does not keep.
_CITES_OPTIONS = re.compile(r"(?<!['\u2019])\b(?:answer a|options?|choices?|[b-d])\b", flags=re.IGNORECASE)


def _words(text: str) -> set[str]:
    """The words that carry meaning, without a plural's ending."""
    plain = re.sub("['\u2019]", "", text.casefold())
    return {word.removesuffix("s") or word for word in re.findall(r"\w+", _FILLER.sub(" ", plain))}


def _is_given_away(answer: str, earlier: Sequence[Turn]) -> bool:
    return _words(answer) <= _words(" ".join(f"{turn.question} {turn.target}" for turn in earlier))


def _official(question: Question, task: str, text: str, answers: Sequence[str]) -> Turn:
    extra = {"question_id": question.id, "difficult_direct_answer": question.is_difficult}
    return Turn(text, answers, kind=task, instruction_id=question.id, extra=extra)


def _direct_answer_turn(question: Question) -> Turn:
    """Its answers are all the direct ones, the most frequent first. Of equals, the right choice leads."""
    votes = Counter(question.direct_answers)
    answers = sorted(votes.elements(), key=lambda text: (text == BLANK, -votes[text], text != question.correct_choice))
    return _official(question, "direct_answer", f"{question.text}\n{_BRIEF}", answers)


def _multiple_choice_turn(question: Question, lead: str) -> Turn:
    options = (f"{letter}. {choice}" for letter, choice in zip(ascii_uppercase, question.choices, strict=False))
    answers = [question.correct_choice] if question.correct_choice else []
    turn = _official(question, "multiple_choice", "\n".join([lead, *options, _PICK]), answers)
    return replace(turn, choices=question.choices)


def _question_then_options(question: Question, counts: Counter[str]) -> list[Turn]:
    hold = Turn(_HOLD.format(question.text), [_AGREED], kind="hold", instruction_id=question.id)
    # Any choice, not the right one alone: the form must say nothing of the answer, and be the same on test.
    if any(_is_given_away(choice, [hold]) for choice in question.choices):
        counts["asked_with_options"] += 1
        return [_multiple_choice_turn(question, question.text)]
    return [hold, replace(_multiple_choice_turn(question, _HELD), depends_on=[1])]


def _with_explanation(
    turns: list[Turn], question: Question, other: Question | None, counts: Counter[str]
) -> list[Turn]:
    if question.correct_choice is None:
        return turns
    aside = [Turn(_ASIDE.format(other.text), [_AGREED], kind="distractor")] if other else []
    which = "first question" if other else "question"
    if turns[-1].target == question.correct_choice:
        why = Turn(_WHY.format(which), depends_on=list(range(1, len(turns) + 1)), kind="rationale")
    else:  # rationales argue for the right choice, whatever most direct answers were
        why = Turn(_CORRECTION.format(question.correct_choice, which), depends_on=[1], kind="rationale")
    rationales = [text for text in question.rationales if not _is_given_away(text, [*turns, *aside, why])]
    counts["rationales_left_out"] += len(question.rationales) - len(rationales)
    rationales.sort(key=lambda text: bool(_CITES_OPTIONS.search(text)))
    return [*turns, *aside, replace(why, answers=rationales)] if rationales else turns


def make_dialogues(
    question: Question, other: Question | None, picture: Path, single_turn: bool, counts: Counter[str]
) -> list[Dialogue]:
    """`other` is another question on the picture. What departs from the usual form is added to `counts`."""
    direct = [_direct_answer_turn(question)]
    if single_turn:
        multiple = [_multiple_choice_turn(question, question.text)]
    else:
        direct = _with_explanation(direct, question, other, counts)
        multiple = _with_explanation(_question_then_options(question, counts), question, other, counts)
    return [
        Dialogue(
            f"{question.id}-{task}", [replace(first, images=[picture]), *rest], extra={"image_id": question.image_id}
        )
        for task, (first, *rest) in (("da", direct), ("mc", multiple))
    ]
