"""Builds two dialogues from each question of A-OKVQA (Schwenk et al., 2022), one for each official task.

Gold history is replayed, and a question's answers, choices and rationales all give one another away, as can another
question on the image, in words that no filter would see. So the tasks never share a dialogue, and nothing but its own
question precedes an official turn. No dependent turn repeats the question, so the model has to remember it.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase
from typing import NamedTuple

from camvr.data.building import BuildReport, Picture, find_pictures, write_counted
from camvr.data.formats.annotations import BLANK, read_records, whole_number
from camvr.data.formats.cells import unpacked
from camvr.data.formats.dialogues import Dialogue, Turn
from camvr.data.formats.fields import Fields, tidy_text
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, require_new_file

_KEYS = (
    "split",
    "image_id",
    "question_id",
    "question",
    "choices",
    "correct_choice_idx",
    "direct_answers",
    "difficult_direct_answer",
    "rationales",
)
_SPLITS = ("train", "val", "test")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}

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


class Question(NamedTuple):
    id: str
    split: str | None
    image_id: int
    text: str
    choices: Sequence[str]
    correct_choice: str | None  # test has none, nor direct answers or rationales
    direct_answers: Sequence[str]
    is_difficult: bool
    rationales: Sequence[str]


def _texts(fields: Fields, key: str, verbatim: bool = False) -> list[str]:
    values = fields.values.get(key, [])
    if isinstance(values, str):  # Hugging Face's copies hold Python's repr of the list
        values = unpacked(values.strip() or "[]", fields.where)
    if not isinstance(values, list):
        raise fields.error(f"'{key}' must be a list of texts, not {fields.values[key]!r:.40}.")
    tidy = [" ".join(tidy_text(value, f"{fields.where}: each of '{key}'").split()) for value in values]
    return list(map(str, values)) if verbatim else tidy


def _correct_choice(fields: Fields, choices: Sequence[str]) -> str | None:
    if "correct_choice_idx" not in fields.values:
        return None
    index = whole_number(fields.values["correct_choice_idx"], f"{fields.where}: 'correct_choice_idx'")
    if index >= len(choices):
        raise fields.error(f"'correct_choice_idx' is {index}, but it counts {len(choices)} choices from 0.")
    return choices[index]


def _parse_question(fields: Fields, verbatim: bool) -> Question:
    if "question_id" not in fields.values or "choices" not in fields.values:
        raise fields.error(
            "is not an A-OKVQA question, which has a 'question_id' and 'choices'. "
            "Give --annotations a file such as aokvqa_v1p0_val.json."
        )
    question_id = fields.id("question_id")
    fields.where += f", question {question_id}"
    choices = [text or BLANK for text in _texts(fields, "choices", verbatim)]
    if not 2 <= len(choices) <= len(ascii_uppercase):
        raise fields.error(f"has {len(choices)} choices. Give it from 2 to {len(ascii_uppercase)}.")
    if (is_difficult := _TRUTH.get(str(fields.values.get("difficult_direct_answer")).strip().lower())) is None:
        raise fields.error("'difficult_direct_answer' must be true or false: the official score depends on it.")
    question = Question(
        id=question_id,
        split=fields.optional_text("split"),
        image_id=whole_number(fields.values.get("image_id"), f"{fields.where}: 'image_id'"),
        text=fields.text("question"),
        choices=choices,
        correct_choice=_correct_choice(fields, choices),
        direct_answers=[text or BLANK for text in _texts(fields, "direct_answers", verbatim)],
        is_difficult=is_difficult,
        rationales=_texts(fields, "rationales"),
    )
    if (question.correct_choice is None) == bool(question.direct_answers):
        absent = "correct_choice_idx" if question.direct_answers else "direct_answers"
        raise fields.error(f"'{absent}' is missing. Fill it in: only a question with no answers at all may lack it.")
    return question


def read_questions(path: Path, *, verbatim: bool = False) -> list[Question]:
    """The published file, or an export of a Hugging Face copy, as JSON or JSON Lines.

    `verbatim` keeps the stray spaces of choices and direct answers, as the official scorer does.
    """
    questions: dict[str, Question] = {}
    for fields in read_records(path, _KEYS):
        question = _parse_question(fields, verbatim)
        if questions.setdefault(question.id, question) is not question:
            raise fields.error("an earlier record has the same 'question_id'. Keep one.")
    if not questions:
        raise InputError(f"{path}: holds no questions. Give --annotations a file such as aokvqa_v1p0_val.json.")
    return list(questions.values())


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
    """Adds a turn that asks why, unless no rationale adds a word to the dialogue so far. Test has none."""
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


def _dialogues(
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


def _picture(question: Question) -> Picture:
    splits = [question.split] if question.split in _SPLITS else _SPLITS
    return Picture(question.image_id, [f"{split}2017/{{:012d}}.jpg" for split in splits])


def _next_on_image(questions: Sequence[Question]) -> dict[str, Question]:
    """For the id of each question that shares its image, the next question on it, or after the last the first."""
    groups = defaultdict(list)
    for question in questions:
        groups[question.image_id].append(question)
    shared = (group for group in groups.values() if len(group) > 1)
    return {group[index - 1].id: question for group in shared for index, question in enumerate(group)}


def build_aokvqa(
    annotations: StrPath, images: StrPath, out: StrPath, *, single_turn: bool = False, skip_missing: bool = False
) -> BuildReport:
    """Write two dialogues for each question of a split, direct answer and multiple choice, to the new file `out`."""
    require_new_file(Path(out))
    questions = read_questions(Path(annotations))
    pictures, skipped = find_pictures(Path(images), {item.id: _picture(item) for item in questions}, skip_missing)
    questions = [question for question in questions if question.id in pictures]
    others = _next_on_image(questions)
    counts = Counter(
        questions=len(questions),
        unanswered_questions=sum(question.correct_choice is None for question in questions),
        blank_texts=sum([*question.choices, *question.direct_answers].count(BLANK) for question in questions),
    )
    if not single_turn:
        counts.update(asked_with_options=0, rationales_left_out=0)
    dialogues = (
        dialogue
        for question in questions
        for dialogue in _dialogues(question, others.get(question.id), pictures[question.id], single_turn, counts)
    )
    return write_counted(Path(out), dialogues, 2 * len(questions), counts, skipped)
