"""That the speed benchmarks compare like with like. Nothing here depends on how long anything takes."""

from functools import partial
from xml.etree import ElementTree

import pytest
import torch

from camvr.backbones import Prompt
from eval.benchmarks.speed import __main__ as speed
from eval.benchmarks.speed import counts, loops, training
from eval.benchmarks.speed.subject import PICTURE, Talk
from eval.benchmarks.speed.timing import Clock, Figure, peak_megabytes, race
from tests.helpers import OFF, TINY, make_model


@pytest.mark.parametrize("name", [TINY, "tiny:llava"])
def test_every_peer_gives_the_answer_of_the_full_history(name):
    model = make_model(name, **OFF, history_window=None)
    backbone, talk = model.backbone, Talk(model.backbone)
    history = talk.history(3, 8)
    state = loops.states_after(model, history)[-1]
    expected = model.chat(talk.question, state=state, min_new_tokens=6, max_new_tokens=6).text
    prompt = Prompt(talk.question, history, state.grids, image_age=3)
    peers = [loops.careful_loop(backbone, prompt, 6, copying=copying) for copying in (True, False)]
    for peer in [*peers, *peers, loops.usual_loop(backbone, history, talk.question, 6)]:
        assert backbone.decode(peer(Clock(0))) == expected


def test_texts_have_the_stated_lengths():
    backbone = make_model("tiny:llava").backbone
    talk = Talk(backbone)
    lengths = {tuple(len(backbone.word_ids(text)) for text in turn) for turn in talk.history(200, 32)}
    assert lengths == {(12, 32)} and len(backbone.word_ids(talk.question)) == 12


def test_layers_that_are_counted_for_equal_layers_that_run():
    def count(model):
        return counts.gigaflops(
            partial(model.chat, "what", PICTURE, min_new_tokens=3, max_new_tokens=3), model.backbone, 2
        )

    whole, cut = make_model("tiny:llava", **OFF), make_model("tiny:llava", **OFF)
    cut.backbone.model.config.text_config.num_hidden_layers = 1
    del cut.backbone.model.model.language_model.layers[1]
    assert count(cut) == count(whole) > 0


@pytest.mark.parametrize("encodes", [True, False])
def test_a_pass_for_each_turn_gives_the_packed_loss_and_gradients(encodes):
    model, (dialogue,) = make_model(write="spans", lora=True, use_focus=False), training.ten_turn_dialogues(1)
    found = []
    for step in (training.packed, partial(training.turn_by_turn, encodes=encodes)):
        model.zero_grad()
        loss = step(model, dialogue)
        found.append([torch.tensor(loss), *(one.grad for one in model.backbone.parameters() if one.requires_grad)])
    torch.testing.assert_close(*found, atol=1e-3, rtol=1e-3)


def test_rivals_take_turns_and_the_first_round_is_not_counted():
    calls = []
    laps = race({name: lambda _, name=name: calls.append(name) for name in "ab"}, 3, "")
    assert "".join(calls) == "abbaabba" and len(laps["a"].whole) == 3


def test_a_ratio_is_taken_round_by_round():
    assert Figure("a", "b", [1, 2, 4], [3, 20, 8]).row() == "| a | b | 2.00 s | 8.00 s | 3.00 (2.00-10.00) |"


def test_peak_memory_is_the_most_held_at_once():
    def work():
        held = torch.empty(10**6)
        for _ in range(3):
            torch.empty(5 * 10**5)
        del held

    assert peak_megabytes(work, torch.device("cpu")) == pytest.approx(6, abs=0.01)


@pytest.mark.slow
def test_the_parts_run_and_draw_their_plot(tmp_path, capsys):
    make_model(write="spans", lora=True).save_pretrained(tmp_path / "model")
    flags = ["--model", tmp_path / "model", "--repeats", 1, "--plot", tmp_path / "cost.svg"]
    speed.main(["steady", "growing", "training", "evaluation", "options", *map(str, flags)])
    rows = capsys.readouterr().out
    assert all(words in rows for words in ("Turn 100,", "the usual loop", "SFTTrainer", "one dialogue at", "4-bit"))
    assert len(ElementTree.parse(tmp_path / "cost.svg").findall("{*}polyline")) == 3
