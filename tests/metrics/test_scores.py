import math

import pytest

from camvr import InputError
from camvr.data import Prediction
from camvr.metrics import is_correct, score

SHAPES = ("circle", "square")


def row(dialogue, turn, right, **fields):
    said = "yes" if right else "no"
    return Prediction(
        dialogue_id=dialogue, turn=turn, question="?", prediction=said, **{"references": ["yes"]} | fields
    )


@pytest.mark.parametrize(
    ("prediction", "reference", "choices", "expected"),
    [
        ("A circle.", "circle", (), True),
        (" ok", "OK.", (), True),
        ("It is a circle.", "circle", SHAPES, True),
        ("It is a circle.", "circle", (), True),  # the question lists it
        ("a circle or a square", "circle", SHAPES, False),
        ("not a circle", "circle", SHAPES, False),
        ("It isn't a circle", "circle", SHAPES, False),
        ("semicircle", "circle", SHAPES, False),
        ("", "circle", SHAPES, False),
        ("the", "A", (), False),
        ("", "?", (), False),
        ("-5", "5", (), False),
        ("1.5", "15", (), False),
        ("It is a white bag", "white bag", ("bag", "white bag"), True),
        ("It is a white bag", "bag", ("bag", "white bag"), False),
        ("The sign says no parking", "no parking", ("no parking", "stop"), True),
        ("No, it is not.", "no", ("yes", "no"), True),
        ("Yes, it is not.", "yes", ("yes", "no"), False),
        ("Answer: B", "square", SHAPES, True),
        ("A.", "square", SHAPES, False),
        ("A", "circle", SHAPES, True),
        ("B. square", "square", SHAPES, True),
    ],
)
def test_matching(prediction, reference, choices, expected):
    fields = {"prediction": prediction, "references": [reference], "choices": choices}
    assert (
        is_correct(Prediction(dialogue_id="d", turn=1, question="Which?\nA. circle\nB. square", **fields)) == expected
    )


def test_a_sentence_is_not_searched_for_the_answer_to_an_open_question():
    assert not is_correct(
        Prediction(dialogue_id="d", turn=1, question="Which?", prediction="It is a circle.", references=["circle"])
    )


def test_buckets_and_instructions_match_a_count_by_hand():
    scores = score(
        [
            row("a", 1, False, instruction_id="x"),
            row("a", 2, True, instruction_id="y"),
            row("a", 3, True, instruction_id="x", depends_on=[1], kind="result"),
            row("a", 4, True, instruction_id="y", depends_on=[2], kind="result"),
            row("b", 1, True, instruction_id="x"),
            row("b", 2, False),
            row("b", 3, False, references=[]),
        ]
    )
    found = {name: [(cell["value"], cell["n"]) for cell in cells.values()] for name, cells in scores["metrics"].items()}
    assert list(scores["metrics"]["acc"]) == ["all", "turn_1", "turn_2_3", "turn_4_plus", "dependent"]
    assert found["acc"] == [(4 / 6, 6), (1 / 2, 2), (2 / 3, 3), (1, 1), (1, 2)]
    assert found["ifsr"] == [(2 / 4, 4), (1, 1), (0, 2), (1, 1), (1 / 2, 2)]
    assert found["ifsr_step"] == found["acc"]
    assert scores["by_kind"]["acc"]["result"]["n"] == 2 and scores["unscored_turns"] == 1


def test_an_empty_bucket_is_null():
    assert score([row("a", 1, True)])["metrics"]["acc"]["turn_4_plus"] is None


@pytest.mark.parametrize("turns", [1, 8])
def test_the_interval_is_the_binomial_one_over_dialogues_however_many_turns_repeat_them(turns):
    rows = [row(str(index), turn + 1, index % 4 > 0) for index in range(400) for turn in range(turns)]
    cell, half_width = score(rows, ["acc"])["metrics"]["acc"]["all"], 1.96 * math.sqrt(0.75 * 0.25 / 400)
    assert (cell["low"], cell["high"]) == pytest.approx((0.75 - half_width, 0.75 + half_width), abs=0.006)


def test_other_buckets_and_the_breakdowns_by_turn_and_by_distance():
    rows = [row("a", turn, turn % 2, depends_on=[1, turn - 1] if turn > 1 else []) for turn in range(1, 26)]
    scores = score(rows, ["acc"], buckets="1-5, 20+")

    def counts(section):
        return {name: cell["n"] for name, cell in scores[section]["acc"].items()}

    assert counts("metrics") == {"all": 25, "turn_1_5": 5, "turn_20_plus": 6, "dependent": 24}
    assert counts("by_distance") == {"1": 1, "2": 1, "3-4": 2, "5-8": 4, "9-16": 8, "17-32": 8}
    assert counts("by_turn") == dict.fromkeys(map(str, range(1, 11)), 1) | {"11-20": 10, "21-40": 5}
    assert scores["by_turn"]["acc"]["21-40"]["value"] == 3 / 5


@pytest.mark.parametrize("buckets", ["", "0", "3-2", "1-", "one"])
def test_bad_buckets(buckets):
    with pytest.raises(InputError, match="--buckets takes"):
        score([row("a", 1, True)], buckets=buckets)


def test_ifsr_leaves_out_an_instruction_whose_setup_is_not_among_the_rows():
    whole = [row("a", 1, False, instruction_id="i"), row("a", 2, True, instruction_id="i", depends_on=[1])]
    scores = score([*whole, row("b", 2, True, instruction_id="i", depends_on=[1])], ["ifsr"])
    assert (scores["metrics"]["ifsr"]["all"]["value"], scores["metrics"]["ifsr"]["all"]["n"]) == (0, 1)
    assert "leaves out 1 instructions" in scores["notes"][0]
