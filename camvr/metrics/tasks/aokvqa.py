"""A-OKVQA's multiple-choice and direct-answer scores, as its official scorer computes them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from camvr.data import Dialogue, Prediction, Turn
from camvr.data.aokvqa.annotations import read_questions
from camvr.data.published import BLANK
from camvr.errors import InputError, did_you_mean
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
    choices: Sequence[str] = ()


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
        said = [(truth, text) for truth, text in zip(own, given, strict=True) if text is not None]
        if stray := sum(bool(truth.choices) and text not in truth.choices for truth, text in said):
            notes.append(f"mc: {stray:,} of {len(said):,} answers are not the exact text of an option, and are wrong.")
        if untidy := sum(text != text.lower().rstrip(". ") for truth, text in said if name == "da"):
            notes.append(
                f"da: {untidy:,} answers have capitals or a full stop, which the official scorer does not ignore."
            )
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
        for key in sorted(fields.keys() - _FIELDS.values()):
            if meant := did_you_mean(key, _FIELDS.values() - fields.keys()):
                raise InputError(f"{path}: '{question_id}' has the key '{key}'.{meant}")
        if question_id not in known:
            raise InputError(f"{path}: '{question_id}' is not a question of {annotations}. Give its own split's file.")
    if not answers:
        raise InputError(f"{path}: holds no answers.")
    truths = []
    for question in questions:
        if question.correct_choice is None:
            raise InputError(f"{annotations}: has no answers, as the test split has none. Submit to the leaderboard.")
        choices = list(map(_published, question.choices))
        truths.append(Truth(question.id, "multiple_choice", [_published(question.correct_choice)], choices))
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
    truths = [
        Truth(
            str(turn.extra["question_id"]),
            str(turn.kind),
            *([*map(_published, texts)] for texts in (turn.answers, turn.choices)),
        )
        for _, turn in _official_turns(dialogues)
        if turn.answers and (turn.choices or not turn.extra.get("difficult_direct_answer"))
    ]
    return score_answers(answers, truths)
