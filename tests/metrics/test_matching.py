"""What `acc` may ignore, and how an answer picks an option."""

from dataclasses import replace
from random import Random

import pytest

from camvr.data import Prediction
from camvr.metrics import score
from camvr.metrics.accuracy import chosen_option, is_correct

ANIMALS = ["horse", "zebra", "goat"]
QUESTIONS = ["Which?\nA. horse\nB. zebra\nC. goat\nPick one.", "Which? (a) horse, (b) zebra or (c) goat"]


def pairs(text):
    return [pair.strip().split(" ~ ") for pair in text.replace("\n", "|").split("|") if pair.strip()]


DIFFERENT = pairs("""
    केला ~ काला | ข้าว ~ ข่าว | عَلَم ~ عِلْم | año ~ ano | か ~ が
    Maße ~ Masse | C++ ~ C# | C ~ C++ | £5 ~ $5 | 5% ~ 5
    > 5 ~ < 5 | != 5 ~ = 5 | \u22125 ~ 5 | -$5 ~ $5 | .5 ~ 5 | A+ ~ A-
    B- ~ B | 10² ~ 102 | 1½ ~ 11/2 | 1,5 ~ 15 | 5' ~ 5"
    vitamin A ~ vitamin | vitamin a pills ~ vitamin pills | A minor ~ minor
    a few ~ few | we're ~ were | 3:30 ~ 3.30
    (2+3)*4 ~ 2+3*4 | [0, 1) ~ (0, 1) | 1e-5 ~ 1e5 | 5 mW ~ 5 MW
    Python 3.10 ~ Python 3.1 | 🐈 ~ 🐕 | 1.000 ~ 1000
    5-3 ~ 5 3 | -x ~ x | 2*3*4 ~ 234 | 100 ~ 1 | 007 ~ 7 | .NET ~ net | 零下-5 ~ 零下5 | A型 ~ 型 | :) ~ :(
    5 mM ~ 5 mm | 5 nM ~ 5 nm | 5 m ~ 5 M | 5 mg ~ 5 Mg | 5 ms ~ 5 mS | 5 \u03bcM ~ 5 \u03bcm
    f'(x) ~ f(x) | x' ~ x | x'' ~ x' | x-y ~ x y | x - y ~ x y | x-1 ~ x 1 | (100,100) ~ 100100 | 100 200 ~ 100200
    $5-$10 ~ 5-10
    (1,000) ~ (1, 0) | $42 ~ 42 | a little ~ little | A major scale ~ major scale | ποτέ ~ πότε | -0.5 ~ 0.5 | 1-0 ~ 1 0
""")
SAME = pairs("""
    3 ~ 3.0 | 1,000 ~ 1000 | 1,00,000 ~ 100000 | $1,234.50 ~ $1234.5
    .5 ~ 0.5 | \u22125 ~ -5 | +5 ~ 5 | ५० ~ 50 | ٣ ~ 3
    \uff15\uff10\uff05 ~ 50 % | ½ ~ 1/2 | cafe\u0301 ~ CAFÉ | STRASSE ~ Straße
    İzmir ~ izmir | 猫。 ~ 猫 | 黑 猫 ~ 黑猫 | हाँ। ~ हाँ
    **red** ~ red | `red` ~ "Red"! | T-shirt ~ t shirt | the U.S. ~ US
    don\u2019t ~ dont | 5kg ~ 5 kg | H₂O ~ H2O | ¿sí? ~ sí
    black & white ~ black and white | The answer is 5. ~ 5
    **Answer:** red ~ red | "5" ~ 5 | (5) ~ 5 | >= 5 ~ ≥5
    $\\boxed{5}$ ~ 5 | Vitamin A pills ~ vitamin a pills | on a table ~ on the table
    3\u20135 ~ 3 - 5 | 1,2,3 ~ 1, 2, 3
    [(100, 100), (500, 500)] ~ [(100,100),(500,500)] | (1, 2) ~ (1,2) | 1 000 ~ 1000 | -0 ~ 0
    $42$ ~ 42 | \\(42\\) ~ 42 | $x^2$ ~ x^2 | A little girl ~ little girl | A major road ~ major road
    ΑΘΗΝΑ ~ Αθήνα | ג\u05f3ל ~ ג'ל | 5 KG ~ 5 kg | 5 mL ~ 5 ml | 'x' ~ x | the dogs' ~ dogs
    <think>4?</think><answer>5</answer> ~ 5
""")


def row(said, reference, question="?", choices=()):
    fields = {"prediction": said, "references": [reference], "choices": choices}
    return Prediction(dialogue_id="d", turn=1, question=question, **fields)


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_what_can_change_the_meaning_counts(one, other):
    assert not is_correct(row(one, other)) and not is_correct(row(other, one))


@pytest.mark.parametrize(("one", "other"), SAME)
def test_what_cannot_is_ignored(one, other):
    assert is_correct(row(one, other))


def test_numbers_match_exactly_when_their_values_do():
    rng = Random(0)
    for _ in range(500):
        one, other = (rng.choice([-1, 1]) * rng.choice([1, 5, 15]) * 10 ** rng.randint(0, 5) / 100 for _ in "ab")
        assert is_correct(row(f"{one:,.3f}.", str(other))) == (one == other)


def test_any_text_equals_itself_and_differs_by_a_mark():
    rng = Random(0)
    for _ in range(500):
        text = "".join(rng.choices([*"aAB15 .,-+*_'\"()猫มक²\n", "the ", "A. "], k=rng.randint(0, 12)))
        assert is_correct(row(text, text)) and chosen_option(row(text, "B", QUESTIONS[0], ANIMALS)) in (None, *ANIMALS)
        assert not is_correct(row(f"{text}क\u093e", f"{text}क\u0940"))


PICKS = {
    "A": """A | a | (A) | A. horse | A is correct. | I think A | A horse. | Option A fits
        The answer is A because of the mane.""",
    "B": """**B** | b) | Option B | The answer is (B). | Answer: **B**
        A zebra. | It is a zebra, so B. | B - zebra | [B]
        答案是B。 | $\\boxed{B}$ | B, because it has no mane | It's B. It doesn't have horns.
        No doubt B | Answer: A zebra | B) zebra | The animal in the picture is a zebra. | I'd go with (b).
        The answer is B. A horse has no stripes. | B, because a horse has no stripes | The answer is B. A is wrong.
        <answer>B</answer> | <think>Could be A or B.</think>B | 정답은 B입니다. | La respuesta es B
        It is a striped zebra. | The animal is a zebra standing in a field. | A zebra is standing in the grass.
        The man is riding a young zebra. | A zebra stands in a field. | The picture features a zebra.""",
    "": """A or B | a or b | A, B | A/B | B and C | B. horse | not B
        The answer is A, not B. | B is wrong | zebra or goat
        zebra or donkey | B? No. | D | A donkey | vitamin B | B-52
        20°C | C++ | 不是B | anything but B | It is a mule | The answer is A. The answer is B | A. The answer is B.
        B. Wait, actually C. | B. zebra and horse | The answer is B. A horse is also possible. | <think>It is B
        The answer is B. No, that's wrong. | The answer is B. It is not a zebra. | I don't think the answer is B.
        Unlike a zebra, this animal is plain brown. | B can be eliminated. | It looks like a zebra but it is an okapi.
        An okapi, a relative of the giraffe with zebra stripes. | zebra crossing | Is it a zebra?
        I doubt B | An okapi and a zebra | It is an okapi and a zebra | It is similar to a zebra. | It is hardly B
        It is a zebra crossing.
        Δεν είναι B | B இல்லை | The answer is B. Or C. | <answer>A</answer><answer>B</answer>""",
}


@pytest.mark.parametrize("letter", PICKS)
@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("choices", [ANIMALS, list("ABC"), []])
def test_an_answer_picks_one_option_whether_references_are_letters_or_texts(letter, question, choices):
    for (said,) in pairs(PICKS[letter]):
        for own, text in zip("ABC", ANIMALS, strict=True):
            verdicts = [is_correct(row(said, reference, question, choices)) for reference in (own, text)]
            assert set(verdicts) == {own == letter}, (said, own)


@pytest.mark.parametrize(
    ("said", "choices", "expected"),
    [
        ("这是一只猫。", ["猫", "狗"], "猫"),
        ("这是熊猫", ["猫", "狗"], None),
        ("不是猫", ["猫", "狗"], None),
        ("It is -5", ["5", "6"], None),
        ("There are 5.0", ["5", "6"], "5"),
        ("It is C++", ["C", "C++"], "C++"),
        ("No idea", ["yes", "no"], None),
        ("The right answer is left", ["left", "right"], "left"),
        ("more than 2", ["2", "3"], None),
        ("2 million", ["2", "3"], None),
        ("There are 2 dogs.", ["2", "3"], "2"),
        ("That's right.", ["left", "right"], None),
        ("The circle is on the left.", ["left", "right"], "left"),
        ("Yes. There is no dog.", ["yes", "no"], None),
        ("B", ANIMALS, None),  # the model saw no letters
    ],
)
def test_options_among_other_words(said, choices, expected):
    assert chosen_option(row(said, choices[0], choices=choices)) == expected


@pytest.mark.parametrize(("said", "expected"), [("B", "x"), ("The answer is (B).", "x"), ("b", "b"), ("A. b", "b")])
def test_a_capital_is_a_label_where_an_option_is_a_small_letter(said, expected):
    verdicts = {text: is_correct(row(said, text, "Which?\nA. b\nB. x", ["b", "x"])) for text in "bx"}
    assert verdicts == {text: text == expected for text in "bx"}


@pytest.mark.parametrize(
    "said",
    [
        "B. zebra\n\nThe stripes distinguish it from a horse.",
        "Looking at the options:\nA. horse - no\nB. zebra - yes\nC. goat - no\n\nThe answer is B.",
        "A horse has no stripes. The answer is:\n\n**B**",
        "The zebra is taller.",
    ],
)
def test_a_verdict_may_be_explained_and_may_repeat_the_question(said):
    question = "Which is taller?\nA. horse\nB. zebra\nC. goat"
    assert [is_correct(row(said, reference, question)) for reference in ANIMALS] == [False, True, False]


def test_answers_that_pick_no_option_are_counted():
    rows = [*(row(said, "B", QUESTIONS[0]) for said in ("A", "B", "A or B")), row("red", "blue")]
    scores = score([replace(one, turn=turn) for turn, one in enumerate(rows, 1)], ["acc"])
    assert scores["details"]["acc"] == {"multiple_choice_answers": 3, "picked_no_option": 1}
    assert "1 of 3 multiple-choice answers" in scores["notes"][0]
