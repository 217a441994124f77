import json
import subprocess
import sys

import pytest
import torch

from camvr import CamvrConfig, CamvrModel, DialogueState, InputError
from camvr.dialogue.state import FORMAT_VERSION
from tests.helpers import OFF, PAPER, SMALL, TINY, assert_close, make_model, scramble, talk

CONTINUE = """
import json, sys
from camvr import CamvrModel, DialogueState
model = CamvrModel.from_pretrained(sys.argv[1], dtype="float32")
reply = model.chat("What shape is Tom?", state=DialogueState.load(sys.argv[2]), max_new_tokens=12)
print(json.dumps([reply.text, reply.focus.tolist(), reply.state.memory.vectors.tolist()]))
"""


def test_a_saved_model_and_state_answer_alike_in_a_new_process(dialogues, tmp_path):
    model = make_model(lora=True, history_window=2)
    state = talk(model, dialogues[0])[-1].state
    model.save_pretrained(tmp_path / "model")
    state.save(tmp_path / "talk.safetensors")
    moved = (tmp_path / "model").rename(tmp_path / "moved")
    printed = subprocess.check_output([sys.executable, "-c", CONTINUE, moved, tmp_path / "talk.safetensors"])
    reply = model.chat("What shape is Tom?", state=state, max_new_tokens=12)
    assert json.loads(printed) == [reply.text, reply.focus.tolist(), reply.state.memory.vectors.tolist()]


@pytest.mark.parametrize("config", [{"memory_slots": 8, "picture_slots": 2}, PAPER], ids=["default", "paper"])
def test_the_state_stops_growing_when_its_slots_are_full(config, pictures, tmp_path):
    model, state, sizes = make_model(**config), None, []
    for turn in range(60):
        state = model.remember("What is it?", "A star.", pictures[turn % 3] if turn % 7 == 0 else None, state)
        state.save(tmp_path / "state")
        sizes.append((tmp_path / "state").stat().st_size)
    full = sizes[8 * model.config.recalls_sources :]
    assert max(full) - min(full) <= 24  # the digits of the turns' numbers, padded to a word
    assert state.turns == 60 and state.history == () and state.memory.vectors.isfinite().all()


@pytest.mark.parametrize(
    "config",
    [{"memory_slots": 3, "picture_slots": 3, "recall_tokens": 48}, PAPER, OFF],
    ids=["default", "paper", "off"],
)
def test_a_state_goes_on_as_it_would_have_after_every_turn(config, pictures, tmp_path):
    model, turns = (
        make_model(**config),
        [("Ana: 猫がいる\n" + "It is red. " * 9, "OK.", pictures[:2]), ("", "A star.", pictures[2])],
    )
    states = [model.show(), model.show(pictures[0], system="Be brief.")]
    for turn in [*turns, ("My pet is a dog.", ""), ("And this?", "A dog.", pictures[0])]:
        states.append(model.remember_turns([turn], states[-1]))
    for state in states:
        state.save(tmp_path / "state")
        own, loaded = (
            model.chat("What did Ana say of the second photo?", state=one, max_new_tokens=2)
            for one in (state, DialogueState.load(tmp_path / "state"))
        )
        for key in ("text", "recalled", "picture_turns", "dropped_spans", "dropped_pictures"):
            assert getattr(loaded, key) == getattr(own, key)
        if own.state.memory:
            (tensors, header), expected = loaded.state.memory.stored(), own.state.memory.stored()
            assert_close(tensors, expected[0], 0)
            assert header == expected[1]


def test_a_state_is_a_value_so_a_dialogue_can_branch(pictures):
    model = make_model()
    state = model.chat("Call the star Tom.", pictures[0], max_new_tokens=3).state
    before = state.memory.vectors.clone(), state.grids[0].clone()
    first = model.chat("What is Tom?", state=state, max_new_tokens=5)
    model.chat("Call the circle Tom.", pictures[1], state, max_new_tokens=5)
    again = model.chat("What is Tom?", state=state, max_new_tokens=5)
    assert torch.equal(state.memory.vectors, before[0]) and torch.equal(state.grids[0], before[1]) and state.turns == 1
    assert again.text == first.text and torch.equal(again.state.memory.vectors, first.state.memory.vectors)


def test_a_state_is_refused_by_another_model_and_by_changed_weights(checkpoint):
    model = CamvrModel.from_pretrained(checkpoint)
    state = model.remember("My pet is a dog.", "OK.")
    others = [make_model(lora=True, seed=1), make_model(lora=True, history_window=1), make_model(use_memory=False)]
    scramble(model.backbone)  # LoRA alone
    for other in [*others, model]:
        with pytest.raises(InputError, match="made by another model"):
            other.chat("What is my pet?", state=state)


@pytest.mark.parametrize("settings", [{}, PAPER])
def test_the_same_call_to_from_backbone_takes_a_saved_state(settings, pictures, tmp_path):
    first, second = (CamvrModel.from_backbone(TINY, CamvrConfig(**SMALL | settings)) for _ in range(2))
    state = first.remember("My pet is a dog.", "OK.", pictures[0])
    state.save(tmp_path / "state")
    expected = first.chat("What is my pet?", state=state, max_new_tokens=4)
    reply = second.chat("What is my pet?", state=DialogueState.load(tmp_path / "state"), max_new_tokens=4)
    assert (reply.text, reply.recalled) == (expected.text, expected.recalled)
    assert torch.equal(reply.focus, expected.focus)


def test_a_state_belongs_to_its_memory_and_not_to_an_untrained_focus(checkpoint):
    def model(seed, memory_from):
        return CamvrModel.from_backbone(TINY, CamvrConfig(**SMALL, memory_from=memory_from), seed=seed)

    state = model(0, str(checkpoint)).remember("My pet is a dog.", "OK.")
    assert model(1, str(checkpoint)).remember("Hi", "Hi", state=state).turns == 2
    with pytest.raises(InputError, match="made by another model"):
        model(1, None).remember("Hi", "Hi", state=model(0, None).remember("Hi", "Hi"))


def test_the_budgets_may_change_within_a_dialogue():
    state = make_model().remember_turns([(f"My number is {number}.", "OK.") for number in range(9)])
    small = make_model(recall_tokens=48, recall_pictures=0, memory_slots=4)
    reply = small.chat("Which?", state=state, max_new_tokens=1)
    assert 0 < len(reply.recalled) < 18 and len(reply.state.memory.said) == 4 and reply.dropped_spans == 6


def test_files_that_are_not_states_are_refused(checkpoint, tmp_path):
    path = tmp_path / "state"
    make_model().show().save(path)
    whole = path.read_bytes()
    for content, message in (
        (whole[:-9], "not a whole safetensors file"),
        (whole.replace(b'version\\": %d' % FORMAT_VERSION, b'version\\": 9'), "format_version is 9"),
        ((checkpoint / "camvr_model.safetensors").read_bytes(), "not a dialogue state"),
    ):
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            DialogueState.load(path)
