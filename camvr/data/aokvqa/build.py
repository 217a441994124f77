"""Turns an A-OKVQA split into a dialogue file."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from camvr.data.aokvqa.annotations import Question, read_questions
from camvr.data.aokvqa.dialogues import make_dialogues
from camvr.data.published import BLANK, BuildReport, Picture, find_pictures, write_counted
from camvr.files import StrPath, require_new_file

_SPLITS = ("train", "val", "test")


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
        for dialogue in make_dialogues(question, others.get(question.id), pictures[question.id], single_turn, counts)
    )
    return write_counted(Path(out), dialogues, 2 * len(questions), counts, skipped)
