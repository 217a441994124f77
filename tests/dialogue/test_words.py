"""Exact words, and the ways in which a question points at a picture."""

from collections import Counter
from random import Random

import bm25s
import numpy as np
import pytest

from camvr.dialogue.memory.mentions import content_named, picture_query, places_named
from camvr.dialogue.memory.words import bm25, rare_in_common, speaker_terms, terms


def test_bm25_is_the_librarys_up_to_a_scale_for_each_question():
    rng, words = Random(0), [f"w{number}" for number in range(30)]
    texts = [rng.choices(words, range(30, 0, -1), k=rng.randrange(12)) for _ in range(40)]
    questions = [rng.choices([*words, "unseen"], k=rng.randint(2, 8)) for _ in range(20)]
    library = bm25s.BM25(method="lucene")
    library.index(texts, show_progress=False)
    for question, own in zip(questions, bm25(list(map(Counter, questions)), list(map(Counter, texts))), strict=True):
        expected = library.get_scores(question)
        np.testing.assert_allclose(own / own.max(), expected / expected.max(), atol=1e-5)
        assert own.max() < 1


def test_texts_with_no_words_score_nothing():
    assert bm25([Counter(), Counter(["dog"])], [Counter(), Counter()]).tolist() == [[0, 0], [0, 0]]


def test_a_shared_word_counts_less_the_more_texts_had_it():
    texts = [Counter(text.split()) for text in ("tom dog", "dog", "cat", "tom dog")]
    np.testing.assert_allclose(np.expm1(rare_in_common(texts, 1))[0, :3], [1.5, 0.5, 0])


def test_terms_and_speakers():
    assert terms("The DOGS were running to room \uff14\uff147!") == ["dog", "run", "room", "447"]
    assert terms("去北京ok") == ["去", "北", "京", "去北", "北京", "ok"]
    assert speaker_terms("[9:05] Ana: Hi") == speaker_terms("Ana: Hi") == {"ana"}
    assert not speaker_terms("At 9:05 I left.") and not speaker_terms("Hi. Ana: no")


PLACES = {  # of twelve pictures
    "What is in the third photo?": {3},
    "And the FIRST one?": {1},
    "Describe the 11th picture.": {11},
    "What about the twelfth?": {12},
    "Look at image 7 again.": {7},
    "Photo number two, please.": {2},
    "Compare the second photo and the fifth one.": {2, 5},
    "Compare the second and the fifth photo.": {2, 5},
    "Compare the first and third photos.": {1, 3},
    "What was in the one before last?": {11},
    "The second-to-last picture?": {11},
    "The third from the end?": {10},
    "The last but one?": {11},
    "The previous image?": {11},
    "Two photos ago, what was it?": {10},
    "The one after the fourth?": {5},
    "The earliest picture I sent?": {1},
    "¿Qué hay en la séptima foto?": {7},
    "¿Y la penúltima?": {11},
    "第三张照片里有什么": {3},
    "第十一张呢": {11},
    "倒数第二张": {11},
    "The twentieth photo?": set(),
    "Twenty photos ago?": set(),
    "Picture 0?": set(),
    "Wait a second, what colour is it?": set(),
    "It was my first day at work.": set(),
    "Are there two dogs in this photo?": set(),
}
CONTENTS = {
    "What colour is the one with the kite?": "the kite",
    "In the photo of my dog, is it day?": "my dog",
    "That picture I sent showing a red bus?": "a red bus",
    "Go back to the beach photo.": "the beach",
    "¿Y la foto del perro?": "perro",
    "What is in the third photo?": None,
    "What is in the last picture?": None,
    "What is in the previous picture?": None,
    "Describe the whole image.": None,
    "What is in the picture?": None,
    "Is the man in the photo tall?": None,
    "Who took the photo?": None,
    "What colour is the kite?": None,
}


def test_places_named():
    assert {question: places_named(question, 12) for question in PLACES} == PLACES


def test_a_picture_is_searched_by_the_things_that_a_question_names():
    assert picture_query("In the one with the kite, what is in the background?") == "a photo of kite"
    assert picture_query("Was the red bus near a bridge?") == "a photo of red bus and bridge"
    assert picture_query("How many zebras were there?") == "a photo of zebras"
    assert picture_query("What colour is it?") == picture_query("") == ""
    assert len(picture_query("zebra " * 10_000)) < 200


def test_content_named():
    assert {question: content_named(question) for question in CONTENTS} == CONTENTS


@pytest.mark.parametrize(
    "question", ["", "第张", "第百张", "photo ٣", "photo " + "9" * 5000], ids=lambda text: text[:9]
)
def test_odd_questions_name_no_place_that_is_not_there(question):
    assert places_named(question, 2) == set() and content_named(question) is None
