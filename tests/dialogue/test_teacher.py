"""The read's own loss, from labels and from the decoder."""

from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from camvr import CamvrConfig, CamvrModel
from camvr.data import Dialogue, Turn
from camvr.dialogue.losses.read import Teaching
from tests.helpers import SMALL, TINY, assert_close, make_model

TOLD = [("My pet is a dog.", "OK."), ("Call the star Tom.", "Yes."), ("Is it red?", "No.")]
QUESTION, ANSWER = "What is it?", "A dog."
LAST = [[False] * len(TOLD) + [True]]


def asking(**labels):
    return Dialogue("d", [*(Turn(question, [answer]) for question, answer in TOLD), Turn(QUESTION, [ANSWER], **labels)])


def read_loss(model, *arguments, **options):
    output = model(*arguments, num_items_in_batch=1, **options)
    return output.loss - F.cross_entropy(output.logits, output.labels, reduction="sum")


def untrained():
    torch.manual_seed(0)
    return CamvrModel.from_backbone(TINY, CamvrConfig(**SMALL), dtype="float32")


def attention(model, told=TOLD):
    return model.steps.attend(model.remember_turns(told), [QUESTION])[0]


def test_the_teacher_is_the_kl_from_the_posterior_given_each_span_alone():
    model = untrained()  # C is zero, so `score_answers` gives the decoder's own likelihoods
    pasts = [None, *(model.remember(*turn) for turn in TOLD)]
    likelihoods = torch.cat([model.score_answers(QUESTION, [ANSWER], state=past) for past in pasts])
    read = attention(model).spans.detach()
    posterior = (read + likelihoods).softmax(dim=0)
    expected = (posterior * (posterior.log() - read)).sum()
    assert expected > 0.01
    assert_close(read_loss(model, [asking()], LAST), expected, 1e-3)


def test_there_is_no_read_loss_in_evaluation_with_no_teacher_or_with_no_past():
    model = make_model()
    assert read_loss(model, [asking()], teaching=Teaching(share=0)).abs() < 1e-4
    assert read_loss(model, [asking()], [[True, False, False, False]]).abs() < 1e-4
    with torch.no_grad():
        assert read_loss(model, [asking(depends_on=[1])]).abs() < 1e-4


def test_the_read_loss_is_the_same_however_a_batch_is_split_and_leaves_the_decoder_alone(dialogues):
    model, teaching = make_model(lora=True, recall_tokens=40), Teaching(0.5, "seed")
    dialogues = [*dialogues, asking()]
    whole = read_loss(model, dialogues, teaching=teaching)
    assert_close(whole, sum(read_loss(model, [one], teaching=teaching) for one in dialogues), 2e-3)
    whole.backward()
    assert all(weight.grad.abs().max() < 1e-5 for weight in model.backbone.parameters() if weight.requires_grad)


def test_fillers_do_not_count(dialogues):
    model = make_model()
    for filler in (asking(), asking(depends_on=[1])):
        padded = model([dialogues[2], filler], [[True, True], *LAST], fillers=1)
        assert_close(padded.loss, model(dialogues[2:]).loss)


def test_an_unlabelled_dialogue_that_fits_trains_the_encoders_head_the_gate_and_the_read(dialogues):
    model = make_model()
    model([replace(dialogues[0], turns=[replace(turn, depends_on=()) for turn in dialogues[0].turns])]).loss.backward()
    moved = [bool(weight.grad.any()) for weight in model.adapter.vcmu.parameters()]
    assert sum(moved) >= 0.8 * len(moved)


@pytest.mark.parametrize("answer_loss", [True, False])
@pytest.mark.parametrize("needed", [1, 2])
def test_labels_draw_the_read_to_their_turn(needed, answer_loss):
    model = untrained()
    before, optimizer = attention(model).spans[needed].exp(), torch.optim.Adam(model.adapter.parameters(), 0.01)
    for _ in range(8):
        optimizer.zero_grad()
        model([asking(depends_on=[needed])], LAST, answer_loss=answer_loss).loss.backward()
        optimizer.step()
    assert attention(model).spans[needed].exp() > (1 + before) / 2


def test_labels_count_turns_with_their_probes_and_need_no_decoder(monkeypatch):
    model, turns = make_model(), asking(depends_on=[3]).turns
    probed = Dialogue("d", [turns[0], Turn("Why?", ["So."], probe=True), *turns[1:]])
    expected = read_loss(model, [asking(depends_on=[2])], LAST)
    monkeypatch.setattr(model.backbone, "rows", None)
    output = model([probed], answer_loss=False)
    assert_close(output.loss, expected, 1e-3)
    assert_close(output.logits[0, 1], attention(model).spans[2].exp())


def test_a_label_on_a_span_that_was_dropped_is_harmless():
    model = make_model(memory_slots=2)
    for needed in ([1], [2], [1, 2, 3]):
        model([asking(depends_on=needed)]).loss.backward()
    assert all(weight.grad.isfinite().all() for weight in model.adapter.parameters())
