"""The stored memories of vectors, against their definitions."""

import numpy as np
import pytest
import torch

from camvr.dialogue.stored.vectors import AddressedSlots, AddressedVCMU, PooledVCMU, TurnTokens
from tests.helpers import assert_close, scramble

DIM = 16


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def turn_of(words, image=None):
    image, has_image = (torch.zeros(1, DIM), False) if image is None else (image, True)
    mask = torch.ones(1, len(words), dtype=torch.bool)
    return TurnTokens(words[None], mask, ~mask, image[None], torch.full((1, len(image)), has_image))


def array(tensor):
    return tensor.detach().double().numpy()


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(axis=-1, keepdims=True)


def test_pooled_form_is_equations_6_to_13():
    vcmu = scramble(PooledVCMU(slots=5, dim=DIM, learned_initial=True))
    write, read = vcmu.gated_write, vcmu.attention_read
    W_g, b_g, W_m, b_m = (
        array(p) for p in (write.gate.weight.T, write.gate.bias, write.candidate.weight.T, write.candidate.bias)
    )
    W_Q, W_K, W_V = (array(layer.weight.T) for layer in (read.query, read.key, read.value))
    memory, M = vcmu.start(1), array(vcmu.initial)
    for length in (3, 1, 6):
        turn = turn_of(torch.randn(length, DIM), torch.randn(4, DIM))
        E = array(vcmu.encoder(turn)[0][0]).mean(axis=0)
        joined = np.stack([np.concatenate([E, slot]) for slot in M])
        g = 1 / (1 + np.exp(-(joined @ W_g + b_g)))
        M = (1 - g) * M + g * np.tanh(joined @ W_m + b_m)
        C = softmax((array(turn.words[0]) @ W_Q) @ (M @ W_K).T / np.sqrt(DIM)) @ (M @ W_V)

        memory = vcmu.write(memory, turn)
        np.testing.assert_allclose(array(memory[0]), M, atol=1e-5)
        np.testing.assert_allclose(array(vcmu.read(memory, turn)[0]), C, atol=1e-5)


def test_pooled_slots_stay_identical_from_a_zero_start():
    vcmu = PooledVCMU(slots=5, dim=DIM, learned_initial=False)
    memory = vcmu.write(vcmu.start(1), turn_of(torch.randn(3, DIM)))[0]
    assert memory.abs().max() > 0.01
    assert_close(memory, memory[:1].expand_as(memory), 1e-6)


def test_addressed_write_and_read_follow_their_definition():
    slots = scramble(AddressedSlots(slots=6, dim=DIM, encoder_dim=8, heads=2))
    memory, words, encoded = torch.randn(1, 6, DIM), torch.randn(1, 3, DIM), torch.randn(1, 3, 8)
    written = slots.write(memory, words, encoded, torch.ones(1, 3, dtype=torch.bool))
    x, e = array(words[0]), encoded[0]
    values = softmax(array(slots.partner_query(e) @ slots.partner_key(e).T) / np.sqrt(4)) @ x
    for head, part in enumerate((slice(0, 8), slice(8, 16))):
        keys = array(slots.keys[head])
        lengths = np.outer(np.linalg.norm(x[:, part], axis=1), np.linalg.norm(keys, axis=1))
        address = softmax(80 * (x[:, part] @ keys.T) / lengths)
        claim = address / address.max(axis=1, keepdims=True) * array(slots.write_strength(e).sigmoid())
        gate = 1 - np.prod(1 - claim, axis=0)[:, None]
        M = (1 - gate) * array(memory[0, :, part]) + gate * (claim.T @ values[:, part]) / claim.sum(axis=0)[:, None]
        C = address @ M * array(slots.read_strength(e).sigmoid())
        np.testing.assert_allclose(array(written[0, :, part]), M, atol=3e-3)
        np.testing.assert_allclose(array(slots.read(written, words, encoded)[0, :, part]), C, atol=3e-3)


def test_an_untrained_addressed_memory_finds_the_turn_that_had_the_word():
    vcmu = AddressedVCMU(slots=256, dim=256, learned_initial=False)
    facts, memory = torch.randn(8, 2, 256), vcmu.start(1)
    mask, no_image = torch.ones(1, 2, dtype=torch.bool), (torch.zeros(1, 1, 256), torch.tensor([[False]]))
    for fact in facts:
        memory = vcmu.write(memory, TurnTokens(fact[None], mask, ~mask, *no_image))
    mask = torch.ones(1, 8, dtype=torch.bool)
    found = vcmu.read(memory, TurnTokens(facts[None, :, 0], mask, ~mask, *no_image))[0]
    assert (found @ facts[:, 1].T).argmax(dim=1).tolist() == list(range(8))


@pytest.mark.parametrize("form", [PooledVCMU, AddressedVCMU])
def test_the_write_sees_the_image_and_the_order_of_words_but_not_padding(form):
    vcmu = scramble(form(slots=8, dim=DIM, learned_initial=True))
    words, image, start = torch.randn(3, DIM), torch.randn(4, DIM), vcmu.start(1)
    plain = vcmu.write(start, turn_of(words, image))
    for other in (turn_of(words, torch.randn(4, DIM)), turn_of(words), turn_of(words.flip(0), image)):
        assert (vcmu.write(start, other) - plain).abs().max() > 1e-3
    mask, image_mask = torch.arange(5)[None] < 3, torch.arange(6)[None] < 4
    junk = 9 * torch.randn(2, DIM)
    padded = TurnTokens(torch.cat([words, junk])[None], mask, ~mask, torch.cat([image, junk])[None], image_mask)
    assert_close(vcmu.write(start, padded), plain, 1e-5)
