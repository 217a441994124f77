from dataclasses import replace
from functools import cache

from eval.benchmarks.mtif_shortcuts import REPEATED_RULE, measure, read_questions
from tests.data.mtif.builds import built


@cache
def questions(split):
    return read_questions(built("drawn"), split)


def test_dependent_turns_are_guessed_near_chance():
    table = measure(questions("train"), questions("val"))
    assert len(table) == 16
    for kind, row in table.items():
        allowed = 0.04 if kind == "all" else 3 * (0.25 / row["turns"]) ** 0.5
        assert row["picture guess"] < row["picture chance"] + allowed, kind
        assert row["words guess"] < row["words chance"] + allowed or kind == REPEATED_RULE, kind


def test_the_guessers_find_shortcuts_that_are_there():
    def leaky(question):
        if question.kind == "recall":
            return replace(question, history=f"{question.history} {question.answer.lower()}")
        (cell,) = question.step["objects"][0].values()
        return replace(question, answer=next(item.noun for item in question.scene if item.cell == cell))

    def chosen(question):
        return question.kind == "recall" or (question.kind, question.step["op"]) == ("move", "ask_shape")

    table = measure(*([leaky(one) for one in questions(split) if chosen(one)] for split in ("train", "val")))
    assert table["recall"]["words guess"] == table["move"]["picture guess"] == 1
