"""The VCMU as a model runs it. No test here knows its scores, which are free to change."""

import numpy as np
import pytest
import torch

from tests.helpers import PAPER, assert_close, make_model

TOLD = [("Call the red star Tom.", "OK."), ("My pet is a dog.", "A dog."), ("Tom is blue now.", "OK.")]


def array(tensor):
    return tensor.detach().double().numpy()


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(axis=-1, keepdims=True)


def watched(layer):
    """Each call's arguments and result."""
    calls = []
    layer.register_forward_hook(lambda _, arguments, result: calls.append((arguments, result)))
    return calls


@pytest.mark.parametrize("start", ["zeros", "learned"])  # from zeros the slots stay alike, and any attention would pass
def test_the_paper_to_the_letter_is_equations_6_to_13(start, pictures):
    model = make_model(**PAPER | {"memory_slots": 5, "initial_memory": start})
    vcmu, backbone = model.adapter.vcmu, model.backbone
    write, read = vcmu.gated_write, vcmu.attention_read
    W_g, W_m, W_Q, W_K, W_V = (
        array(one.weight.T) for one in (write.gate, write.candidate, read.query, read.key, read.value)
    )
    b_g, b_m, writes, reads = array(write.gate.bias), array(write.candidate.bias), watched(write), watched(read)
    M, state = np.zeros((5, 32)) if start == "zeros" else array(vcmu.initial), None
    for (question, _), image in zip(
        [*TOLD, ("Is it red? " * 40, "")], [pictures[0], None, pictures[1], None], strict=True
    ):
        writes.clear()
        reply = model.chat(question, image, state, max_new_tokens=2)
        assert len(writes) == 2  # for the read, and for the state: a turn is one E, however long
        E = array(writes[0][0][1][0])
        joined = np.stack([np.concatenate([E, slot]) for slot in M])
        g = 1 / (1 + np.exp(-(joined @ W_g + b_g)))
        M = (1 - g) * M + g * np.tanh(joined @ W_m + b_m)
        Q = array(model.adapter.words(backbone.embed(torch.tensor(backbone.word_ids(question)))))
        C = softmax((Q @ W_Q) @ (M @ W_K).T / np.sqrt(32)) @ (M @ W_V)

        np.testing.assert_allclose(array(reply.state.memory.vectors), M, atol=1e-4)
        np.testing.assert_allclose(array(reads[-1][1]), C, atol=1e-4)
        assert not reply.recalled and len(reply.picture_turns) == 1
        state = reply.state


def test_the_papers_e_is_of_this_turns_picture_and_question_alone(pictures):
    model = make_model(**PAPER)
    earlier, writes = model.remember("Hello", "Hi", pictures[2]), watched(model.adapter.vcmu.gated_write)

    def encoded(question="What is Tom?", answer="A star.", image=pictures[0], state=None):
        model.remember(question, answer, image, state)
        return writes[-1][0][1]

    for same in (encoded(answer="A dog."), encoded(state=earlier)):
        assert_close(same, encoded(), 1e-6)
    for other in (encoded(question="Tom is what?"), encoded(image=pictures[1]), encoded(image=None)):
        assert (other - encoded()).abs().max() > 1e-4


@pytest.mark.parametrize("use_gate", [True, False])
def test_a_later_span_changes_an_earlier_slot_only_through_the_gate(use_gate):
    model = make_model(use_gate=use_gate)
    before, after = (model.remember_turns(told).memory.vectors for told in (TOLD, [*TOLD, *TOLD]))
    sourceless = len(before) - len(TOLD)
    assert len(after) == len(before) + len(TOLD)
    assert ((after[sourceless : len(before)] - before[sourceless:]).abs().max() > 1e-5) == use_gate


def test_questions_are_read_together_as_they_are_alone(pictures):
    model = make_model()
    state = model.remember_turns([(*turn, picture) for turn, picture in zip(TOLD, pictures, strict=True)])
    questions = ["Tom?", "", "What is in the first photo, the one with the dog?", "猫", "Is it red? " * 40]
    for question, together in zip(questions, model.steps.attend(state, questions), strict=True):
        assert_close(together[1:], model.steps.attend(state, [question])[0][1:], 1e-3)
        assert_close(torch.stack([together.spans.exp().sum(), together.pictures.exp().sum()]), torch.ones(2))
