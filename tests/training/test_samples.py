from collections import Counter
from functools import partial
from random import Random

import numpy as np
import pytest
import torch
from PIL import Image

from camvr.data import Dialogue, Turn, read_dialogues, write_dialogues
from camvr.dialogue.losses.read import Teaching
from camvr.training.corpus import Corpus, MixtureSampler, Sample, crop_images, pick_turns, speaks_of_position, stretches
from camvr.training.trainer import score_batch
from tests.helpers import assert_close, make_model


def test_dependent_turns_are_always_decoded_and_others_by_their_share(mtif):
    dialogues = read_dialogues(mtif / "train.jsonl")
    picks = [pair for one in dialogues for pair in zip(one.turns, pick_turns(one, 0.25, 0), strict=True)]
    independent = [is_picked for turn, is_picked in picks if not turn.depends_on]
    assert all(is_picked for turn, is_picked in picks if turn.depends_on)
    assert sum(independent) / len(independent) == pytest.approx(0.25, abs=0.04)


@pytest.mark.parametrize("turns", [2, 3, 9])
def test_stretches_score_every_turn_once_and_as_the_whole_dialogue_does(dialogues, turns):
    model, whole = make_model(), Sample(dialogues[0], [True] * 4)
    parts = stretches(whole, turns)
    assert max(sum(part.supervised) for part in parts) == min(turns, 4)
    score = partial(score_batch, model, model, teaching=Teaching(share=1))
    losses = [score([part], detach_every=turns).loss for part in parts]
    assert_close(sum(losses), score([whole], detach_every=None).loss)


@pytest.mark.parametrize(
    ("turn", "detach_every", "reached"),
    [(3, None, [1, 2]), (5, None, [1, 2, 3, 4]), (3, 3, [1, 2]), (4, 3, []), (6, 3, [4, 5])],
)
def test_a_turns_loss_reaches_the_earlier_writes_of_its_stretch(turn, detach_every, reached):
    model, encoded = make_model(), []

    def keep(*inputs, encode=model.adapter.vcmu.encode):
        encoded.append(encode(*inputs).detach().requires_grad_())
        return encoded[-1]

    model.adapter.vcmu.encode = keep
    dialogue = Dialogue("d", [Turn(f"My pet is number {number}.", ["OK."]) for number in range(6)])
    model([dialogue], [[number == turn for number in range(1, 7)]], detach_every=detach_every).loss.backward()
    rows = [row for own in encoded for row in (torch.zeros_like(own) if own.grad is None else own.grad)]
    assert len(rows) == turn - 1 and [number for number, row in enumerate(rows, start=1) if row.any()] == reached


@pytest.mark.parametrize("config", [{}, {"focus_norm": "batch"}, {"use_memory": False}, {"recall_tokens": 0}])
def test_the_filler_image_changes_no_loss_gradient_or_statistic(dialogues, config):
    plain, filled = (make_model(lora=True, **config).train() for _ in range(2))
    expected = plain(dialogues[2:], num_items_in_batch=1).loss
    loss = score_batch(filled, filled, [Sample(dialogues[2], [True, True])], detach_every=None).loss
    assert_close(loss, expected)
    (loss + expected).backward()
    for ours, theirs in zip(filled.parameters(), plain.parameters(), strict=True):
        if ours.requires_grad:
            assert_close(ours.grad, torch.zeros_like(ours) if theirs.grad is None else theirs.grad, 1e-3)
    assert_close(filled.adapter.state_dict(), plain.adapter.state_dict(), 0)


@pytest.mark.parametrize("seed", range(20))
def test_a_mixture_keeps_its_shares_and_goes_through_each_set_evenly(seed):
    rng = Random(seed)
    sizes = [rng.randint(5, 60) for _ in range(rng.randint(1, 4))]
    weights, seen = [rng.uniform(0.1, 5) for _ in sizes], Counter()
    sets = [range(sum(sizes[:index]), sum(sizes[: index + 1])) for index in range(len(sizes))]
    for epoch in range(4):
        sampler = MixtureSampler(sizes, weights, seed, lambda epoch=epoch: epoch)
        order = list(sampler)
        assert order == list(sampler) != sorted(order) and len(order) == len(sampler)
        seen.update(order)
        for own, weight in zip(sets, weights, strict=True):
            assert abs(sum(index in own for index in order) - sum(sizes) * weight / sum(weights)) <= 1
            assert max(seen[index] for index in own) - min(seen[index] for index in own) <= 1


def test_a_crop_keeps_the_size_and_most_of_each_side():
    ramp = np.zeros((200, 250, 3), np.uint8)
    ramp[..., 0], ramp[..., 1] = np.arange(250), np.arange(200)[:, None]
    dialogue = Dialogue("d", [Turn("Hi", ["OK"], [Image.fromarray(ramp)])])
    crops = [np.asarray(crop_images(dialogue, str(seed % 10)).turns[0].images[0]) for seed in range(20)]
    assert len({crop.tobytes() for crop in crops}) == 10
    for crop in crops:
        assert crop.shape == ramp.shape and np.ptp(crop[..., 0]) >= 0.84 * 250 and np.ptp(crop[..., 1]) >= 0.84 * 200
    assert min(np.ptp(crop[..., 0]) for crop in crops) < 0.9 * 250


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("What is on the left?", "a cat", True),
        ("Where is it?", "Top right corner.", True),
        ("Which is leftmost?", "red", True),
        ("Find the dog.", "<box>(12,40),(300,512)</box>", True),
        ("Find the dog.", "[0.1, 0.2, 0.5, 0.9]", True),
        ("Is the laptop bright?", "No, it has stopped.", False),
    ],
)
def test_talk_of_position_is_recognised(question, answer, expected):
    assert speaks_of_position(Dialogue("d", [Turn(question, [answer])])) is expected


def test_cropping_is_off_for_a_set_that_says_so_and_for_talk_of_position(recipe, pictures, tmp_path):
    path = tmp_path / "d.jsonl"
    write_dialogues(path, [Dialogue(text, [Turn(text, ["red"], pictures[:1])]) for text in ("Color?", "At the top?")])
    sets = [str(path), {"path": str(path), "random_crop": False}]
    corpus = Corpus.read(recipe(train_data=sets, val_data=str(path), random_crop=True), seed=0)
    assert [sample.random_crop for sample in corpus.samples()] == [True, False, False, False]
    assert not any(sample.random_crop for sample in corpus.validation.samples)
