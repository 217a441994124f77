"""The trained memory in the package, with its real encoders and on real SmolVLM."""

from random import Random

import pytest

from camvr import CamvrConfig, CamvrModel
from camvr.encoders import DEFAULT_ENCODER, DEFAULT_SENTENCE_ENCODER
from eval.benchmarks.memory.free_wording import CASES, long_note
from tests.helpers import SMOLVLM

pytestmark = pytest.mark.slow

IDLE = [tuple(pair) for pair in CASES["chatter"]]


@pytest.fixture(scope="module")
def model():
    model = CamvrModel.from_backbone(SMOLVLM, CamvrConfig(recall_tokens=256), dtype="float32")
    assert (model.config.text_encoder, model.config.picture_encoder) == (DEFAULT_SENTENCE_ENCODER, DEFAULT_ENCODER)
    return model


def told(model, *statements):
    """Each is followed by idle talk, which is several times the budget in all."""
    turns = [turn for n, text in enumerate(statements) for turn in [(text, "OK."), *IDLE[5 * n : 5 * n + 5]]]
    return model.remember_turns([*turns, *IDLE[40:50]])


def recalled(model, question, state):
    return " ".join(one.text for one in model.recall(question, state=state))


def test_a_correction_is_found_by_what_it_corrects_and_the_old_value_when_asked_for(model):
    state = told(
        model, "I paid 640 euros for the bike in 2021.", "Actually I just found the receipt, it was 690, not 640."
    )
    assert "690" in recalled(model, "How much did I pay for the bike?", state)
    assert "2021" in recalled(model, "What did I first say that the bike cost?", state)


@pytest.mark.parametrize(
    ("said", "correction", "question", "value"),
    [
        (
            "My flight is BA117 at 9:40 from gate 12.",
            "Correction: the gate is 30.",
            "What is my flight number?",
            "BA117",
        ),
        ("Order 3 shirts in size M, to 14 Elm Road.", "Sorry, make that size L.", "What is the address?", "Elm"),
        ("paint the fence green and the door red", "no, do the door in yellow", "What colour for the fence?", "green"),
    ],
)
def test_correcting_one_detail_keeps_the_others(model, said, correction, question, value):
    assert value in recalled(model, question, model.remember_turns([(said, "OK."), (correction, "OK."), *IDLE[:24]]))


def test_facts_that_look_alike_both_stay(model):
    state = told(
        model, "Mia is seven years old.", "Jonas is ten years old.", "I'm allergic to kiwi.", "I'm allergic to wasps."
    )
    assert "seven" in recalled(model, "How old is Mia?", state)
    allergies = recalled(model, "What am I allergic to?", state)
    assert "kiwi" in allergies and "wasps" in allergies


@pytest.mark.parametrize(
    ("fact", "questions", "value"),
    [
        ("Mi vuelo a Lima sale de la puerta 47.", ["¿De qué puerta sale mi vuelo?", "Which gate is my flight?"], "47"),
        ("我的储物柜密码是8316。", ["我的储物柜密码是多少", "What is the code of my locker?"], "8316"),
    ],
)
def test_a_fact_in_another_language_is_found_in_both(model, fact, questions, value):
    state = told(model, fact)
    assert all(value in recalled(model, question, state) for question in questions)


def test_a_fact_in_the_middle_of_a_long_note_is_found_and_answered(model):
    note = long_note("The key to the boat shed is kept by Mrs. Lindqvist", Random(0))
    state = model.remember_turns([(note, "I have read it."), *IDLE[:2]])
    assert "".join(span.question for span in state.memory.spans if span.turn == 0) == note
    assert "Lindqvist" in model.chat("Who keeps the key to the boat shed?", state=state, max_new_tokens=20).text


def test_a_summary_draws_on_the_whole_dialogue_and_a_question_on_little(model):
    state = model.remember_turns([(f"Item {n} is in box {n + 30}.", "OK.") for n in range(60)])
    turns = {one.turn for one in model.recall("Can you summarise our conversation so far?", state=state)}
    assert len(turns) >= 10 and {turn // 16 for turn in turns} == {0, 1, 2, 3}
    assert len({one.turn for one in model.recall("Which box is item 17 in?", state=state)}) < len(turns)


def test_a_photo_is_found_by_its_place_and_by_what_it_shows(model, coco):
    bus, zebras, pizza, bicycle, laptop = (
        coco / "val2017" / f"{n:012d}.jpg" for n in (568290, 113354, 160012, 174482, 553664)
    )
    state = model.remember_turns([("", "OK.", path) for path in (bus, zebras, pizza, bicycle, laptop)])
    asked = {"What was in the first photo?": 1, "Describe the one with the pizza.": 3, "How many zebras were there?": 2}
    for question, turn in asked.items():
        turns = model.recall(question, state=state).picture_turns
        assert turn in turns and 5 in turns and len(turns) <= 3, question
    assert model.recall("What is in this other photo?", bus, state).picture_turns == (6,)
