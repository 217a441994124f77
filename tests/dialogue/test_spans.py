"""A turn is cut into spans with nothing lost, and the chosen ones are turns again."""

from random import Random

import pytest

from camvr.backbones import Exchange
from camvr.dialogue.memory.spans import LEFT_OUT, Span, excerpts, spans_of
from tests.helpers import make_model

PIECES = [
    *("My pet is a dog.", "Is it red?", "Dr. J. Lee", 'Say "hi."', "3.5", "...", "a" * 70, "https://x.example/a?b=c"),
    *("猫です。", "我住在北京" * 9, "¿Qué?", "🐈", "e\u0301", "\u200b", "<image>"),
    *(" ", " ", "   ", "\n", "\n\n", "\r\n", "\t", "\u3000", " " * 40),
]


@pytest.mark.parametrize("counter", ["characters", "tokens"])
def test_every_character_of_a_turn_is_in_its_spans_in_order(counter):
    rng, count = Random(0), len if counter == "characters" else make_model().steps.ruler.text
    for _ in range(150):
        said = Exchange(*("".join(rng.choices(PIECES, k=rng.randrange(9))) for _ in range(2)))
        spans = spans_of(3, said, count, most := rng.choice([8, 20, 96]))
        assert tuple("".join(span[part] for span in spans) for part in (1, 2)) == said
        assert all(count(span.question.strip()) + count(span.answer.strip()) == span.tokens <= most for span in spans)
        assert excerpts(spans, range(len(spans))) == {3: said}


def test_a_long_turn_is_cut_between_sentences():
    said = Exchange("I saw Dr. Lee today. It is 3.5 m long.\n猫です。犬です。", "Yes.")
    assert [span[1:3] for span in spans_of(0, said, len, 20)] == [
        ("I saw Dr. Lee today. ", ""),
        ("It is 3.5 m long.\n", ""),
        ("猫です。犬です。", "Yes."),
    ]


def test_a_part_of_a_turn_is_a_turn_with_the_rest_left_out():
    spans = [Span(0, "One. ", "", 1), Span(0, "Two. ", "", 1), Span(0, "Three?", "Yes. ", 2), Span(0, "", "No.", 1)]
    spans.append(Span(2, " Hi ", "Hi", 2))
    assert excerpts(spans, [4, 2, 0]) == {0: ("One. Three?", "Yes."), 2: (" Hi ", "Hi")}
    assert excerpts(spans, [3]) == {0: (LEFT_OUT, "No.")}
