"""That the speed benchmarks compare like with like. Nothing here depends on how long anything takes."""

import pytest
import torch

from camvr.dialogue.losses import read
from camvr.encoders.sentences import SentenceEncoder
from eval.benchmarks.speed import __main__ as speed
from eval.benchmarks.speed import counts, loops, training, writing
from eval.benchmarks.speed.subject import ANSWER_TOKENS, PICTURE, Subject, Talk, as_trained
from eval.benchmarks.speed.timing import PER_TOKEN, Clock, Figure, peak_megabytes, race
from tests.helpers import ENCODERS, OFF, TINY, make_model


@pytest.mark.parametrize("name", [TINY, "tiny:llava"])
def test_every_peer_gives_the_answer_of_the_full_history(name, monkeypatch):
    monkeypatch.setattr(loops, "PICTURE", PICTURE.resize((64, 64)))  # LLaVA's processor crops what camvr pads
    model = make_model(name, **OFF, history_window=None)
    backbone, talk = model.backbone, Talk(model.backbone)
    history, length = talk.history(5), dict.fromkeys(("min_new_tokens", "max_new_tokens"), ANSWER_TOKENS)
    kept, state = loops.KeptCache(backbone, talk, history), loops.state_after(model, history[:3])
    peers = [kept.loop(4, copying=True), kept.loop(4, copying=False), loops.usual_loop(backbone, talk, history[:3])]
    for repeat in range(2):
        expected = model.chat(talk.question(repeat), state=state, **length).text
        assert [backbone.decode(peer(Clock(repeat))) for peer in peers] == [expected] * 3


def test_texts_have_the_stated_lengths():
    backbone = make_model("tiny:llava").backbone
    talk = Talk(backbone)
    lengths = {tuple(len(backbone.word_ids(text)) for text in turn) for turn in talk.history(200, 32)}
    assert lengths == {(12, 32)} and {len(backbone.word_ids(talk.question(n))) for n in range(32)} == {12}


def test_a_timed_turn_reuses_only_what_the_turn_before_would_leave(monkeypatch):
    untrained = Subject("tiny:llava", encoders=ENCODERS).load()
    talk, encode, encoded, lengths = Talk(untrained.backbone), SentenceEncoder._encode, [], []
    monkeypatch.setattr(SentenceEncoder, "_encode", lambda *given: encoded.append(given[1]) or encode(*given))
    untrained.backbone.model.register_forward_pre_hook(
        lambda _, __, inputs: lengths.append(inputs["inputs_embeds"].shape[1]), with_kwargs=True
    )
    prefilled = []
    for model in (untrained, as_trained(untrained)):
        rival = loops.chat(model, talk, loops.state_after(model, talk.history(2)))
        for repeat in (0, 1, 1):
            assert rival(clock := Clock(repeat)).state.turns == 4
            assert [pairs[0][0] for pairs in encoded[-2:]] == [talk.question(repeat)] * 2  # to read, and to write
            assert clock.spent["guide"] > clock.spent["over"] > 0 and all(map(clock.spent.get, ("recall", "write")))
            prefilled.append(lengths[-ANSWER_TOKENS])
    assert len({*prefilled[:3]}) == len({*prefilled[3:]}) == 1 and 12 < prefilled[0] < prefilled[3]


def test_layers_that_are_counted_for_equal_layers_that_run():
    def count(model):
        def rival(_):
            model.chat("what", PICTURE, min_new_tokens=3, max_new_tokens=3)

        return counts.gigaflops(rival, model.backbone, 2).whole[0]

    whole, cut = make_model("tiny:llava", **OFF), make_model("tiny:llava", **OFF)
    cut.backbone.model.config.text_config.num_hidden_layers = 1
    del cut.backbone.model.model.language_model.layers[1]
    assert count(cut) == count(whole) > 0


def test_a_pass_for_each_turn_gives_the_packed_loss_and_gradients():
    model, (dialogue,) = make_model(lora=True), training.unlabelled(1)
    found = []
    for step in (training.packed, training.turn_by_turn):
        model.zero_grad()
        loss = step(model, dialogue)
        found.append([torch.tensor(loss), *(one.grad for one in model.backbone.parameters() if one.requires_grad)])
    torch.testing.assert_close(*found, atol=1e-3, rtol=1e-3)


def test_the_teacher_runs_on_the_dialogues_that_are_timed():
    model, (dialogue,) = make_model(lora=True), training.unlabelled(1)
    assert training.packed(model, dialogue, read.Teaching().share) > training.packed(model, dialogue)


def test_rivals_take_turns_and_the_first_round_is_not_counted():
    calls = []
    laps = race({name: lambda _, name=name: calls.append(name) for name in "ab"}, 3, "")
    assert "".join(calls) == "abbaabba" and len(laps["a"].whole) == 3


def test_a_ratio_is_taken_round_by_round():
    assert Figure("a", "b", [1, 2, 4], [3, 20, 8]).row() == "| a | b | 2.00 s | 8.00 s | 3.00 (2.00-10.00) |"


def test_a_share_and_a_rate_are_printed_as_such():
    assert Figure("a", "b", [1, 2], [10, 10], is_share=True).row().endswith("| 15.0% (10.0%-20.0%) |")
    assert "| 4.00 tokens a second | 2.00 tokens a second | 2.00 |" in Figure("a", "b", [0.25], [0.5], PER_TOKEN).row()


def test_peak_memory_is_the_most_held_at_once():
    def work():
        held = torch.empty(10**6)
        for _ in range(3):
            torch.empty(5 * 10**5)
        del held

    assert peak_megabytes(work, torch.device("cpu")) == pytest.approx(6, abs=0.01)


@pytest.mark.slow
def test_the_parts_run(tmp_path, capsys):
    make_model(lora=True).save_pretrained(tmp_path / "model")
    speed.main(["turns", "training", "evaluation", "--model", str(tmp_path / "model"), "--repeats", "1"])
    rows = capsys.readouterr().out
    expected = ("Turn 200, C not zero", "the usual loop", "write and read", "SFTTrainer", "one dialogue at")
    assert all(words in rows for words in expected)


@pytest.mark.slow
def test_the_counts_run_and_a_full_state_stops_growing(checkpoint):
    subject = Subject(str(checkpoint), encoders=ENCODERS)
    assert all(0 < one.ours[0] < one.theirs[0] for one in counts.measure(subject, "tiny:llava"))
    _, early, *full = (one.ours[0] for one in writing.measure(subject, at_once=120))
    assert early < min(full) and max(full) < 1.01 * min(full)
