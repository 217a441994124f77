import pytest
import torch
from torch.nn import functional as F
from transformers import AutoModel, AutoTokenizer

from camvr.backbones import Exchange, tiny
from camvr.dialogue.memory.spans import spans_of
from camvr.dialogue.memory.words import terms
from camvr.encoders import DEFAULT_SENTENCE_ENCODER
from camvr.encoders.sentences import SentenceEncoder
from camvr.evaluation.retrieval import Retriever
from tests.helpers import assert_close


def test_the_encoder_gives_the_mean_of_stock_transformers_tokens_in_any_batch():
    folder, texts = tiny.folder("tiny:sentences"), ["a red circle", "x", "what color is the square?" * 3]
    model, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        alone = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(dim=0) for text in texts]
    assert_close(SentenceEncoder("tiny:sentences")(texts), F.normalize(torch.stack(alone), dim=-1), 1e-5)


def test_the_end_of_a_text_past_the_encoders_length_still_counts():
    one, other = SentenceEncoder("tiny:sentences")(["red " * 300 + ending * 40 for ending in ("circle ", "square ")])
    assert one @ other < 0.999


@pytest.mark.parametrize(
    ("asked", "said", "other"),
    [
        ("Which paintings?", "I PAINTED a lake.", "Which is it?"),
        ("我的猫叫什么", "那只猫很老了", "今天下雨"),
        ("कील कहाँ", "कील यहाँ", "काला रंग"),
        ("ม้าอยู่ไหน", "ฉันมีม้า", "กข"),
        ("room 4711?", "It is #4711.", "It is 4712."),
    ],
)
def test_a_shared_word_is_a_shared_term_in_any_script(asked, said, other):
    assert set(terms(asked)) & set(terms(said)) and not set(terms(asked)) & set(terms(other))


@pytest.mark.parametrize("most", [1, 7, 30, 1000])
def test_passages_hold_all_of_a_turn_in_order(most):
    turn = Exchange("Dr. Lee came.  He said: " + "so " * 40 + "\n\n好。很好。" + "x" * 70, "Fine. Thanks!")
    passages = spans_of(0, turn, len, most)
    for side, whole in enumerate(turn):
        assert "".join(passage[1 + side] for passage in passages).split() == whole.split()
    assert all(0 < passage.tokens <= most for passage in passages)


@pytest.mark.slow
def test_the_real_encoder_finds_a_paraphrase_that_shares_no_word():
    said = [
        "I am allergic to peanuts.",
        "We adopted a puppy last week.",
        "The train leaves at nine.",
        "It rains a lot.",
    ]
    retriever = Retriever(DEFAULT_SENTENCE_ENCODER, len, 256)
    retriever.update([Exchange(text, "OK.") for text in said])
    questions = ["Which food makes me ill?", "Do I own a dog?", "¿Tengo un perro?", "火车几点出发"]
    assert [retriever.ranked(question)[0] for question in questions] == [0, 1, 1, 2]
