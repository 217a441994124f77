"""A-OKVQA's multiple-choice and direct-answer scores, as its official scorer computes them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from camvr.data import Dialogue, Prediction, Turn
from camvr.data.aokvqa.annotations import read_questions
from camvr.data.published import BLANK
from camvr.errors import InputError
from camvr.files import read_json
from camvr.metrics.intervals import interval
from camvr.metrics.matching import chosen_option

NEEDS_RANKS = False

_FIELDS = {"mc": "multiple_choice", "da": "direct_answer"}
_FULL_CREDIT = 3  # direct answers that agree

Submission = dict[str, dict[str, str]]


class Truth(NamedTuple):
    question_id: str
    field: str
    answers: Sequence[str]


def _published(text: str) -> str:
    return "" if text == BLANK else text


def score_answers(answers: Mapping[str, Any], truths: Sequence[Truth]) -> dict[str, Any]:
    """Exact strings. As on the leaderboard, a missing answer scores 0; a task with none at all is not scored."""
    metrics, notes = {}, []
    for name, field in _FIELDS.items():
        own = [truth for truth in truths if truth.field == field]
        given = [answers.get(truth.question_id, {}).get(field) for truth in own]
        needed = _FULL_CREDIT if name == "da" else 1
        values = [min(1.0, truth.answers.count(text) / needed) for truth, text in zip(own, given, strict=True)]
        missing = given.count(None)
        metrics[name] = {"all": interval([truth.question_id for truth in own], values if missing < len(own) else [])}
        if 0 < missing < len(own):
            notes.append(f"{name}: {missing:,} of {len(own):,} questions have no {field}, and score 0.")
    return {"metrics": metrics, "notes": notes}


def score_file(path: Path, annotations: Path, dense: Path | None = None) -> dict[str, Any]:
    if dense:
        raise InputError("--dense goes with --task visdial. Remove it.")
    questions, answers = read_questions(annotations, verbatim=True), read_json(path)
    known = {question.id for question in questions}
    for question_id, fields in answers.items():
        given = [fields.get(field) for field in _FIELDS.values()] if isinstance(fields, dict) else [fields]
        if not isinstance(fields, dict) or {type(text) for text in given} - {type(None)} != {str}:
            raise InputError(
                f"{path}: '{question_id}' must be an object with multiple_choice or direct_answer as text."
            )
        if question_id not in known:
            raise InputError(f"{path}: '{question_id}' is not a question of {annotations}. Give its own split's file.")
    if not answers:
        raise InputError(f"{path}: holds no answers.")
    truths = []
    for question in questions:
        if question.correct_choice is None:
            raise InputError(f"{annotations}: has no answers, as the test split has none. Submit to the leaderboard.")
        truths.append(Truth(question.id, "multiple_choice", [_published(question.correct_choice)]))
        if not question.is_difficult:
            truths.append(Truth(question.id, "direct_answer", list(map(_published, question.direct_answers))))
    return score_answers(answers, truths)


def _official_turns(dialogues: Sequence[Dialogue]) -> Iterator[tuple[tuple[str, int], Turn]]:
    for dialogue in dialogues:
        for number, turn in enumerate(dialogue.turns, start=1):
            if turn.kind in _FIELDS.values() and "question_id" in turn.extra:
                yield (dialogue.id, number), turn


def require(dialogues: Sequence[Dialogue]) -> None:
    if not any(_official_turns(dialogues)):
        raise InputError("--task aokvqa needs a file from `camvr data build aokvqa`: no turn has a question_id.")


def submission(dialogues: Sequence[Dialogue], predictions: Sequence[Prediction]) -> Submission:
    """The scorer compares exact strings, so an answer becomes the option that it names, or goes into lower case."""
    rows, answers = {(row.dialogue_id, row.turn): row for row in predictions}, Submission()
    for place, turn in _official_turns(dialogues):
        said = rows[place].prediction
        text = (chosen_option(rows[place]) or said) if turn.choices else said.lower().rstrip(". ")
        answers.setdefault(str(turn.extra["question_id"]), {})[str(turn.kind)] = _published(text)
    return answers


def score_submission(answers: Submission, dialogues: Sequence[Dialogue]) -> dict[str, Any]:
    turns = [turn for _, turn in _official_turns(dialogues)]
    scores = score_answers(
        answers,
        [
            Truth(str(turn.extra["question_id"]), str(turn.kind), list(map(_published, turn.answers)))
            for turn in turns
            if turn.answers and (turn.choices or not turn.extra.get("difficult_direct_answer"))
        ],
    )
    picks = [(answers[str(turn.extra["question_id"])]["multiple_choice"], turn) for turn in turns if turn.choices]
    if unmatched := sum(text not in map(_published, turn.choices) for text, turn in picks):
        scores["notes"].append(f"mc: {unmatched:,} of {len(picks):,} answers name no single option, and are wrong.")
    return scores
