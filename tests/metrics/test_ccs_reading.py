"""What CCS makes of questions and answers before any model reads them."""

import pytest

from camvr.data import Prediction
from camvr.metrics.ccs.claims import read_answer
from camvr.metrics.ccs.english import read_request
from camvr.metrics.ccs.parts import read_turns, takes_up


def claims(question, answer):
    return [claim.text for claim in read_answer(read_request(question), answer).claims]


def turns(*exchanges, **shared):
    rows = [
        Prediction(dialogue_id="d", turn=turn, question=question, prediction=answer, **shared, **dict(*own))
        for turn, (question, answer, *own) in enumerate(exchanges, start=1)
    ]
    return read_turns(rows)


@pytest.mark.parametrize(
    ("question", "answer", "statement"),
    [
        ("is it sunny?", "no", "It is not sunny."),
        ("is it sunny", "I think so", "It is sunny."),
        ("Sorry, I forgot. Just to check: is it sunny again?", "Nope.", "It is not sunny."),
        ("Could you tell me whether it's sunny?", "Yes, it is.", "It is sunny."),
        ("It is sunny, isn't it?", "no", "It is not sunny."),
        ("Is the old man wearing a hat? Answer in one word.", "No", "The old man is not wearing a hat."),
        ("does the cat have a collar?", "no collar", "The cat does not have a collar."),
        ("any trees?", "I can't see any", "There are no trees."),
        ("Can you see anyone in the picture?", "yes", "There are people."),
        ("is the sky visible?", "no", "There is no sky."),
        ("What colour are the plates?", "They are grey.", "The plates are gray."),
        ("Tell me the color of the bus.", "can't tell, but maybe red", "The bus is red."),
        ("how many dogs do you see?", "I see two", "There are 2 dogs."),
        ("Count the stars.", "none", "There are 0 stars."),
        ("what is the man holding?", "he is holding a kite", "The man is holding a kite."),
        ("man or woman?", "woman", "Man or woman? woman."),
    ],
)
def test_an_answer_is_read_with_its_question(question, answer, statement):
    assert claims(question, answer) == [statement]


@pytest.mark.parametrize(
    "answer", ["", "...", "OK.", "I cannot tell", "No idea.", "maybe", "Sorry, I can't see his head."]
)
def test_a_refusal_claims_nothing(answer):
    assert claims("is he wearing a hat?", answer) == []


def test_every_sentence_of_a_long_answer_is_a_claim():
    said = claims("is it sunny?", "No, it is cloudy. The grass is wet. " + "word " * 150 + "end")
    assert said[:3] == ["It is not sunny.", "It is cloudy.", "The grass is wet."]
    assert said[-1].endswith("end.") and max(len(text.split()) for text in said) <= 60


def test_a_letter_stands_for_its_option():
    (turn,) = turns(("What color is the bus?\nA. red\nB. blue", "B"), choices=["red", "blue"])
    assert turn.reading.direct.text == "The bus is blue."


@pytest.mark.parametrize(
    ("between", "binding"),
    [
        (("Is it sunny?", "OK."), True),  # the model cannot wipe its own record
        (("Thanks!", "You're welcome."), True),
        (("My sister lives in Rome.", "OK."), True),
        (("Let me ask something else. Is it sunny?", "yes"), True),
        (("I think the bus is blue.", "OK."), False),
        (("Paint it pink.", "OK."), False),
        (("When I say it, I mean the van.", "OK."), False),
        (("Could you remove the vehicle?", "Done."), False),
        (("Reset the scene. Is it sunny?", "yes"), False),
        (("Is it sunny?", "yes", {"image": ["2.png"]}), False),
        (("Is it sunny?", "yes", {"image": ["1.png"]}), True),
    ],
)
def test_an_earlier_answer_binds_until_the_facts_may_have_changed(between, binding):
    *_, last = turns(("What color is the bus?", "red", {"image": ["1.png"]}), between, ("And the bus?", "pink"))
    assert ("The bus is red." in [claim.text for claim in last.history]) == binding


def test_the_caption_and_the_answers_belong_to_their_picture():
    first, second, third = turns(
        ("Any dogs?", "yes", {"image": ["1.png"]}),
        ("Any dogs?", "no", {"image": ["2.png"]}),
        ("In the previous picture, are there dogs?", "yes"),
        caption="Two dogs.",
    )
    assert first.caption and not second.caption
    assert not third.history


@pytest.mark.parametrize(
    ("question", "good", "bad"),
    [
        ("is it sunny?", "no", "two"),
        ("is it sunny?", "it is not", "That is a good question."),
        ("what color is the bus?", "dark red", "yes"),
        ("how many dogs?", "a few", "brown"),
        ("what is he holding?", "a kite", "What is he holding?"),
        ("what is he holding?", "a kite", "no"),
        ("is he young or old?", "old", "young or old"),
    ],
)
def test_continuity_wants_the_form_that_the_question_calls_for(question, good, bad):
    assert [takes_up(turns((question, answer))[0]) for answer in (good, bad)] == [True, False]


def test_a_stock_phrase_breaks_continuity():
    asked = ["what is he holding?", "where is the dog?", "what was he holding?"]
    assert [takes_up(turn) for turn in turns(*((one, "a lovely kite") for one in asked))] == [True, False, True]
