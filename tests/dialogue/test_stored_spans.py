"""The stored memory of spans: what it holds, what the decoder gets, and the picture before the one in view."""

from dataclasses import replace
from random import Random

import pytest
import torch

from camvr import CamvrModel, DialogueState, InputError
from camvr.backbones import Exchange
from camvr.data import Dialogue, Turn
from camvr.dialogue.export import export
from camvr.dialogue.lengths import check_lengths, turn_lengths
from camvr.dialogue.stored.model import StoredModel
from camvr.dialogue.stored.span_adapter import turn_spans
from camvr.dialogue.stored.span_memory import NO_TOKEN, Slots, survivors
from tests.helpers import OFF, TINY, assert_close, first_logits, make_stored

SENTENCES = ["My pet is a dog.", "Call the red object Tom.", "Is it red?", "Paint the star pink.", "Hello"]


def spans_model(*, need=None, looks_back=None, nowhere=None, **config):
    """The three arguments fix a decision, whatever the text, by its bias."""
    model = make_stored(write="spans", **{"span_tokens": 40} | config)
    adapter = model.adapter
    layers = (adapter.vcmu.read.need, adapter.vcmu.read.looks_back[-1], adapter.avfg and adapter.avfg.nowhere)
    for layer, decision in zip(layers, (need, looks_back, nowhere), strict=True):
        if decision is not None:
            torch.nn.init.constant_(layer.bias, 1e3 if decision else -1e3)
    return model


def held(model, state):
    """The memory's spans as text, in the order said."""
    rows = model.adapter.slots(state.memory.vectors).ids.tolist()
    return [model.backbone.decode([i for i in row if i != NO_TOKEN]) for row in rows if row[0] != NO_TOKEN][::-1]


def after(model, *questions, state=None):
    for question in questions:
        state = model.remember(question, "", state=state)
    return state


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("Is it red?", "Yes. Very.", ["Is it red? Yes.", "Very."]),
        ("I saw Dr. J. Lee.  Why?\nNo idea", "", ["I saw Dr. J. Lee.", "Why?", "No idea"]),
        ('Say "hi." It is 3.5 m.', "", ['Say "hi."', "It is 3.5 m."]),
        ("猫です。犬です。", "", ["猫です。", "犬です。"]),
    ],
)
def test_a_turn_is_held_sentence_by_sentence(question, answer, expected):
    model = spans_model()
    assert held(model, model.remember(question, answer)) == expected


def test_no_token_of_a_long_turn_is_lost():
    model, rng = spans_model(span_tokens=5), Random(0)
    for _ in range(30):
        asked, answered = ([rng.choice(SENTENCES[:4]) for _ in range(rng.randint(1, 4))] for _ in range(2))
        spans = turn_spans(model.backbone, model.config, Exchange(" ".join(asked), " ".join(answered)))
        assert [i for span in spans for i in span] == [
            i for one in asked + answered for i in model.backbone.word_ids(one)
        ]
        assert all(1 <= len(span) <= 5 for span in spans)


def test_without_write_answers_only_the_question_is_held():
    model = spans_model(write_answers=False)
    assert held(model, model.remember("Is it red?", "Yes.")) == ["Is it red?"]


def test_a_full_memory_keeps_the_newest_and_the_worthiest():
    worth = torch.tensor([-9.0, -9, 3, -8, 1, 2, -9, -9])
    spans = Slots(torch.zeros(8, 1), torch.zeros(8, 1), torch.arange(8).flip(0), worth)
    assert survivors(spans, 4).tolist() == [0, 2, 4, 5]


def test_large_token_ids_and_turn_numbers_are_packed_exactly():
    slots = Slots(
        torch.ones(1, 2).bfloat16(), torch.tensor([[0, 262_143, NO_TOKEN]]), torch.tensor([99_999]), torch.ones(1)
    )
    back = Slots.of(slots.packed(), 3)
    assert back.ids.tolist() == [[0, 262_143, NO_TOKEN]] and back.turn.tolist() == [99_999]


@pytest.mark.parametrize("seed", range(3))
def test_chat_and_training_agree_once_slots_run_short(seed, pictures):
    rng, model = Random(seed), spans_model(memory_slots=4, recall_spans=3, seed=seed, looks_back=bool(seed % 2))
    turns = [
        Turn(f"{n} " + " ".join(rng.sample(SENTENCES, rng.randint(1, 3))), ["OK."], rng.sample(pictures, n % 3 == 1))
        for n in range(9)
    ]
    with torch.no_grad():
        logits = model([Dialogue("d", turns)]).logits.unflatten(0, (len(turns), -1))
    state, size = None, None
    for turn, expected in zip(turns, logits[:, 0], strict=True):
        assert_close(first_logits(model, turn.question, turn.images, state), expected)
        state = model.remember(turn.question, turn.target, turn.images, state)
        assert state.memory.vectors.shape == (size := size or state.memory.vectors.shape)


def test_recalled_spans_reach_the_decoder_as_the_stock_model_would_read_them():
    model = spans_model(need=True, use_focus=False)
    torch.nn.init.zeros_(model.adapter.span_mark.weight)
    stock = StoredModel(model.backbone, replace(model.config, **OFF))
    told, embed = SENTENCES[:3], model.backbone.embed
    (reading,) = model.read(["Why?"], [after(model, *told)])
    ids = [i for one in told for i in (*model.backbone.word_ids(one), *model.backbone.format.plain_ids("\n"))]
    assert_close(reading.prompt.context, embed(torch.tensor(ids)), 1e-6)
    assert_close(first_logits(model, "Why?"), first_logits(stock, "Why?"), 1e-6)  # an empty memory adds nothing


@pytest.mark.parametrize(
    ("config", "count"),
    [
        ({"need": False}, 1),
        ({"need": True}, 5),
        ({"need": True, "recall_spans": 2}, 2),
        ({"need": True, "history_window": 2}, 3),
        ({"need": True, "history_window": None}, 0),
    ],
)
def test_the_decoder_gets_the_newest_span_and_the_needed_ones_that_are_not_there_as_text(config, count):
    model = spans_model(**config)
    (reading,) = model.read(["Why?"], [after(model, *["Hello"] * 5)])
    assert len(reading.prompt.context) == count * (len(model.backbone.word_ids("Hello")) + 1)


def test_the_length_check_allows_for_the_most_that_can_be_recalled(pictures):
    model = spans_model(need=True, nowhere=False)
    turns = [Turn(text, ["OK."], pictures[:1] if not n else ()) for n, text in enumerate(SENTENCES)]
    state = None
    for turn, length in zip(turns, turn_lengths(model, Dialogue("d", turns), window=0, answer_tokens=1), strict=True):
        state = model.show(turn.images, state)
        (reading,) = model.read([turn.question], [state])
        unused = 6 * (40 + 1) + 2 - len(reading.prompt.context)  # of six full spans with their marks, and a glimpse
        assert (
            unused >= 0 and model.backbone.decoder_inputs([reading.prompt])["input_ids"].shape[1] + unused + 1 == length
        )
        state = model.remember(turn.question, turn.target, state=state)


def test_the_length_check_allows_for_looking_back_at_more_pictures(pictures):
    model = spans_model(need=True, nowhere=False, looks_back=True, recall_spans=1, span_tokens=1)
    dialogue = Dialogue("d", [Turn("Look.", ["OK."], pictures), Turn("And before?", ["red"], pictures[:1])])
    (reading,) = model.read(["And before?"], [model.show(pictures[0], model.remember("Look.", "OK.", pictures))])
    needed = model.backbone.decoder_inputs([reading.prompt])["input_ids"].shape[1] + 1
    model.backbone.max_length = needed - 1
    with pytest.raises(InputError, match=f"Turn 2 of dialogue 'd' needs {needed} tokens"):
        check_lengths(model, [dialogue], window=0, answer_tokens=1)


@pytest.mark.parametrize("looks_back", [True, False])
def test_a_question_sees_the_earlier_picture_only_if_it_looks_back(pictures, looks_back):
    model = spans_model(looks_back=looks_back)

    def state_after(*shown):
        state = None
        for picture in shown:
            state = model.remember("Look.", "OK.", picture, state)
        return state

    def differ(one, other):
        return bool(
            (first_logits(model, "Why?", state=one) - first_logits(model, "Why?", state=other)).abs().max() > 1e-4
        )

    first, second, third = pictures
    assert differ(state_after(first, second), state_after(third, second)) == looks_back
    assert differ(state_after(first, second), state_after(first, third)) != looks_back
    assert not differ(state_after(first, second, third), state_after(third, second, third))  # only one is kept
    assert model.chat("Why?", state=state_after(first, second), max_new_tokens=1).looked_back == looks_back
    assert not model.chat("Why?", state=state_after(first), max_new_tokens=1).looked_back
    assert len(model.focus_for("Why?", state=state_after(first, second))) == (not looks_back)


def test_a_picture_that_no_turn_was_about_does_not_become_the_earlier_one(pictures):
    model = spans_model()
    told = model.remember("Look.", "OK.", pictures[0])
    state = model.show(pictures[2], model.show(pictures[1], told))
    assert torch.equal(state.memory.earlier_grids[0], told.grids[0])


@pytest.mark.parametrize("nowhere", [True, False])
def test_the_focus_adds_two_vectors_only_where_a_place_is_meant(pictures, nowhere):
    model = spans_model(nowhere=nowhere)
    (reading,) = model.read(["Where?"], [model.show(pictures[0])])
    (focus,) = reading.maps
    assert len(reading.prompt.context) == (0 if nowhere else 2) and not reading.prompt.gates
    assert 0 <= focus.min() < focus.max() <= 1 and (focus.min() >= 0.989) == nowhere


def test_a_state_with_an_earlier_picture_goes_on_in_a_reloaded_model(pictures, tmp_path):
    model = spans_model(looks_back=True)
    state = model.remember("And this?", "A star.", pictures[1:], model.remember("Look.", "OK.", pictures[0]))
    state.save(tmp_path / "state")
    model.save_pretrained(tmp_path / "model")
    loaded = CamvrModel.from_pretrained(tmp_path / "model", backbone=TINY, dtype="float32")
    reloaded = DialogueState.load(tmp_path / "state")
    assert (len(reloaded.grids), len(reloaded.memory.earlier_grids)) == (2, 1)
    assert_close(first_logits(loaded, "Why?", state=reloaded), first_logits(model, "Why?", state=state), 1e-6)


@pytest.mark.parametrize("change", [{"memory_slots": 16}, {"span_tokens": 8}])
def test_a_state_of_another_size_is_refused(change):
    with pytest.raises(InputError, match="another model"):
        spans_model(**change).chat("Why?", state=after(spans_model(), "Hello"))


def test_an_export_keeps_the_memory_and_the_focus(dialogues, tmp_path):
    model = spans_model(lora=True, nowhere=False)
    model.save_pretrained(tmp_path / "checkpoint")
    export(tmp_path / "checkpoint", tmp_path / "export", dtype="float32")
    exported = CamvrModel.from_pretrained(tmp_path / "export", dtype="float32")
    assert_close(exported.adapter.state_dict(), model.adapter.state_dict(), 0)
    assert_close(exported(dialogues).logits, model(dialogues).logits)
