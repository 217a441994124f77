"""A-OKVQA's multiple-choice and direct-answer scores, as its official scorer computes them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from camvr.data import Dialogue, Prediction, Turn
from camvr.data.aokvqa import read_questions
from camvr.data.formats.annotations import BLANK
from camvr.metrics.accuracy import chosen_option
from camvr.metrics.intervals import SHARE, interval
from camvr.plumbing.errors import InputError, did_you_mean
from camvr.plumbing.files import read_json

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
        ids = [truth.question_id for truth in own]
        metrics[name] = {"all": interval(ids, values if missing < len(own) else [], SHARE)}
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
    """The scorer compares exact strings, so an answer becomes the option that it names, or goes into lower case.

    One that names no option keeps its words, and a reply that failed is left out. The scorer counts both as wrong.
    """
    rows, answers = {(row.dialogue_id, row.turn): row for row in predictions}, Submission()
    for place, turn in _official_turns(dialogues):
        if (row := rows[place]).reply_failure:
            continue
        if turn.choices:
            text = chosen_option(row) or row.prediction or " " * (BLANK in turn.choices)  # "" would pick a blank option
        else:
            text = row.prediction.lower().rstrip(". ")
        answers.setdefault(str(turn.extra["question_id"]), {})[str(turn.kind)] = _published(text)
    return answers


def score_submission(answers: Submission, dialogues: Sequence[Dialogue]) -> dict[str, Any]:
    """Of what `submission` made, where an answer is absent only if its reply failed. Those are left out."""
    asked, truths = [], []
    for _, turn in _official_turns(dialogues):
        texts = ([*map(_published, own)] for own in (turn.answers, turn.choices))
        asked.append(Truth(str(turn.extra["question_id"]), str(turn.kind), *texts))
        if turn.answers and (turn.choices or not turn.extra.get("difficult_direct_answer")):
            truths.append(asked[-1])

    def given(truth: Truth) -> str | None:
        return answers.get(truth.question_id, {}).get(truth.field)

    scores = score_answers(answers, [truth for truth in truths if given(truth) is not None])
    for name, field in _FIELDS.items():
        own = [truth for truth in asked if truth.field == field]
        if absent := sum(given(truth) is None for truth in own):
            official = score_answers(answers, truths)["metrics"][name]["all"]
            scores["notes"].append(
                f"{name}: {absent:,} of {len(own):,} questions got no answer, and are not in the submission or in "
                "this score. The official scorer counts them as wrong"
                + (f", which gives {100 * official['value']:.1f}." if official else ".")
            )
    unscored = [truth for truth in asked if truth.choices and not truth.answers]
    if stray := sum(given(truth) not in (None, *truth.choices) for truth in unscored):
        scores["notes"].append(f"mc: {stray:,} answers name no option. They are submitted as they are, and are wrong.")
    return scores
