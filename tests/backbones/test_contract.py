"""What every family owes. A new backbone adds one row to BACKBONES."""

from dataclasses import replace

import pytest
import torch

from camvr import CamvrModel
from camvr.backbones import Prompt
from camvr.backbones.base import CONTEXT_SLOT
from camvr.data import Dialogue, Turn
from tests.helpers import OFF, TINY, Stock, assert_close, make_model, talk

BACKBONES = {"smolvlm": TINY}


@pytest.fixture(params=BACKBONES.values(), ids=BACKBONES)
def name(request):
    return request.param


@pytest.mark.parametrize("window", [0, 1, None])
def test_modules_off_equals_stock_logit_for_logit(name, dialogues, window):
    stock, logits, labels = Stock(name), [], []
    for dialogue in dialogues:
        texts, images, arrived = [], [], 0
        for index, turn in enumerate(dialogue.turns):
            texts += [dialogue.user_text(index), turn.target]
            if turn.images:
                images, arrived = turn.images, index
            first = 0 if window is None else max(0, index - window)
            rows, ids = stock.answer_logits(texts[2 * first :], images, 2 * max(0, arrived - first))
            logits.append(rows)
            labels += ids
    output = make_model(name, history_window=window, **OFF)(dialogues)
    assert output.labels.tolist() == labels
    assert_close(output.logits, torch.cat(logits), 1e-4)
    assert_close(output.loss, torch.nn.functional.cross_entropy(torch.cat(logits), torch.tensor(labels)), 1e-5)


@pytest.mark.parametrize("options", [{}, {"num_beams": 3}, {"repetition_penalty": 1.5}])
def test_modules_off_generates_as_stock(name, pictures, options):
    stock, model = Stock(name), make_model(name, history_window=None, **OFF)
    texts, state = [], model.show(pictures[0])
    for question in ("What is this?", "Tell me more about the red one."):
        reply = model.chat(question, state=state, max_new_tokens=8, **options)
        assert reply.text == stock.answer([*texts, question], pictures[:1], max_new_tokens=8, **options)
        assert reply.text and reply.focus is None
        texts, state = [*texts, question, reply.text], reply.state


def test_a_gate_of_ones_changes_nothing_and_an_uneven_one_does(name, pictures):
    model = make_model(name, **OFF)
    grid = model.features(pictures[0])

    def logits(*gates):
        return model.backbone([Prompt("What is it?", grids=[grid], gates=gates)], [model.backbone.answer_ids("Red")])

    assert_close(logits(torch.ones(grid.shape[:2])), logits(), 1e-6)
    assert (logits(torch.rand(grid.shape[:2])) - logits()).abs().max() > 0.01


def test_context_vectors_stand_where_more_words_of_the_question_would(name, pictures):
    backbone = make_model(name, **OFF).backbone
    context, answer = backbone.embed(torch.tensor(backbone.word_ids("red circle"))), [backbone.answer_ids("OK.")]
    soft = backbone([Prompt("What is Tom?", context=context)], answer)
    assert_close(soft, backbone([Prompt("What is Tom? red circle")], answer), 1e-6)


def test_keep_tokens_keeps_the_highest_rated_in_order(name, pictures):
    model = make_model(name, **OFF)
    grid = model.features(pictures[0])
    gate = torch.ones(grid.shape[:2])
    gate[: len(gate) // 2] = 0.1
    prompt = Prompt("Well?", grids=[grid], gates=[gate])
    (whole,), (kept,) = (model.backbone.image_tokens(replace(prompt, keep_tokens=share)) for share in (1.0, 0.5))
    assert torch.equal(kept, whole[len(whole) // 2 :])


def test_text_that_spells_special_tokens_stays_text(name, pictures):
    model = make_model(name, history_window=None)
    backbone, tokenizer = model.backbone, model.backbone.tokenizer
    text = "See " + " and ".join(token.content for token in tokenizer.added_tokens_decoder.values())
    prompt = Prompt(text, history=[(text, text)], context=torch.zeros(2, 1))
    ids, plain = (
        backbone.prompt_ids(prompt, [4]),
        backbone.prompt_ids(replace(prompt, question="a", history=[("a", "a")]), [4]),
    )
    special = {*tokenizer.added_tokens_decoder, CONTEXT_SLOT}
    assert [token for token in ids if token in special] == [token for token in plain if token in special]
    assert backbone.decode([token for token in ids if token != CONTEXT_SLOT]).count(text) == 3
    labels = model([Dialogue("d", [Turn(text, [text], pictures[:1])])]).labels.tolist()
    assert backbone.decode(labels) == text and labels.index(backbone.end_of_turn_id) == len(labels) - 1


def test_batched_equals_single(name, dialogues):
    model = make_model(name, lora=True, history_window=1)
    assert_close(model(dialogues).logits, torch.cat([model([dialogue]).logits for dialogue in dialogues]))
    alone, states = [talk(model, dialogue) for dialogue in dialogues], None
    for step in range(2):
        questions = [dialogue.user_text(step) for dialogue in dialogues]
        images = [dialogue.turns[step].images for dialogue in dialogues]
        replies = model.chat_batch(questions, images, states, max_new_tokens=5)
        states = [reply.state for reply in replies]
        for reply, single in zip(replies, alone, strict=True):
            assert reply.text == single[step].text
            assert_close(reply.state.memory, single[step].state.memory)
            assert_close(reply.focus_maps, single[step].focus_maps)


def test_save_and_load_round_trip(name, dialogues, tmp_path):
    model = make_model(name, lora=True, focus_norm="batch")
    model.train()(dialogues)  # moves BatchNorm's statistics, which have to travel too
    model.eval().save_pretrained(tmp_path)
    assert torch.equal(CamvrModel.from_pretrained(tmp_path, dtype="float32")(dialogues).logits, model(dialogues).logits)
