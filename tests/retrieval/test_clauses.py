"""What a round is taken to want and to deny."""

import json
import random
import re

import pytest

from camvr import InputError
from camvr.data.rounds import KINDS, read_wordings, worded
from camvr.retrieval.maqiu.clauses import FILLERS, MAX_CLAUSES, read_last, stem
from tests.helpers import shared_data


def read(text):
    return "; ".join("~+-"[clause.sign] + clause.text for clause in read_last(["a street", "a bench", text]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("is there a dog? no", "-dog"),
        ("Q: Is there a dog? A: Definitely not", "-dog"),
        ("is there a dog no", "-dog"),
        ("I don\u2019t see any stop signs", "-stop signs"),
        ("is there a dog? yes, off to one side", "+dog"),
        ("is there a dog? no, a cat", "-dog; +cat"),
        ("is there a dog? I can't tell", "~dog"),
        ("so no dogs? right", "-dogs"),
        ("any children? 0", "-children"),
        ("how many people? none", "-people"),
        ("is it day or night? night", "+night"),
        ("no cars, buses or trucks", "-cars; -buses; -trucks"),
        ("no cars, just a dog", "-cars; +dog"),
        ("a man with no shirt riding a horse", "+man; -shirt; +riding a horse"),
        ("the car is not red", "+car; -red"),
        ("the car isn't there", "-car"),
        ("a car-free street", "-car; +street"),
        ("nobody in it", "-people"),
        ("giraffes instead of zebras", "+giraffes; -zebras"),
        ("replace the wine glass with a cup", "-wine glass; +cup"),
        ("take the dining table away", "-dining table"),
        ("don't remove the car", "+car"),
        ("no, there is a car", "+car"),
        ("I said no car, but there is one", "+car"),
        ("sorry, no", "-bench"),
        ("none of these", "~none of these"),
        ("no I meant a cat", "~bench; +cat"),
        ("make it blue instead", "~bench; +blue"),
        ("oops, ignore that last one", "~bench"),
        ("no dogs, cats, birds", "-dogs; -cats; -birds"),
        ("is it red? no, blue", "-red; +blue"),
        ("too many people", "-people"),
        ("-pizza", "-pizza"),
        ("why not a giraffe", "+giraffe"),
        ("if I'm not mistaken there was a fridge", "+fridge"),
        ("scratch that", "~bench"),
        ("\u72d7", "+\u72d7"),
    ],
)
def test_a_round_is_read_as_a_person_would(text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "a no parking sign beside a red fire hydrant",
        'a sign that says "do not feed the birds"',
        "A woman removing her hat on a windy beach.",
        "a ditch beside a long country road",
        "a cat not far from a laptop",
        "a dog that can't stop chasing a frisbee",
        "a plate with no more than two donuts",
        "the red bus no. 5 in the rain",
        "what colour is it? red",
        "any other people? no",
    ],
)
def test_what_denies_nothing_stays_word_for_word(text):
    assert read(text) == f"+{text}" and read_last([text]) == ((text, 1),)


@pytest.mark.parametrize("text", ["no", "sorry, that's not it", "scratch that"])
def test_the_subject_is_not_taken_back_unless_it_is_named(text):
    assert read_last(["a kitchen", text]) == ((text, 0),)


@pytest.mark.parametrize(
    ("rounds", "expected"),
    [
        (["no cars", "a dog", "I was thinking of another photo. This one does have a car."], [("cars", 1)]),
        (["a car", "a dog", "I must have imagined the car, it's not in there"], [("car", -1)]),
        (["a car", "sorry, no car, it was a bus"], [("bus", 1), ("car", -1)]),
        (["a dog", "not a black dog"], [("black dog", -1)]),
    ],
)
def test_a_correction_is_about_the_thing_that_it_names(rounds, expected):
    assert list(read_last(["a street", *rounds])) == expected


def test_round_0_denies_as_a_searcher_does_and_not_as_a_caption_does():
    assert read_last(["a quiet street at night without any cars"]) == (("quiet street at night", 1), ("cars", -1))
    assert read_last([caption := "a man with no shirt riding a horse"]) == ((caption, 1),)


@pytest.mark.parametrize("kind", KINDS)
def test_every_training_wording_has_its_sign(kind):
    rng = random.Random(0)
    for wording in read_wordings()[kind] * 60:
        text = worded(rng, wording, noun := rng.choice(["bus", "wine glass", "umbrella", "knife"]))
        (clause,) = read_last(["a street", text])
        assert (stem(clause.text), clause.sign) == (stem(noun), 1 if kind.startswith("yes") else -1), text


def test_any_jumble_of_cues_gives_something_to_encode():
    rng = random.Random(0)
    marks = "no not without remove or and but dog cat ? , . - ' \" scratch that"
    words = [*sorted(FILLERS)[::9], *marks.split()]
    for _ in range(3000):
        rounds = [" ".join(rng.choices(words, k=rng.randint(1, 7))) for _ in range(rng.randint(1, 3))]
        clauses = read_last(rounds)
        assert clauses and all(clause.text.strip() for clause in clauses), rounds


def test_a_round_of_too_many_things_is_refused():
    with pytest.raises(InputError, match=f"limit is {MAX_CLAUSES}"):
        read(", ".join(f"no thing{number}x" for number in range(MAX_CLAUSES + 1)))


@pytest.mark.slow
def test_peoples_plain_answers_have_their_sign():
    dialogues = json.loads((shared_data("chatir") / "dialogues" / "VisDial_v1.0_queries_val.json").read_text())
    rounds = [text for one in dialogues for text in one["dialog"][1:] if re.match(r"(is|are) there an?y? ", text)]
    for answer, sign in (("yes", 1), ("no", -1)):
        own = [text for text in rounds if text.endswith(f"? {answer}") and not re.search("other|else", text)]
        assert sum(read_last(["a photo", text])[0].sign == sign for text in own) > 0.97 * len(own) > 100
