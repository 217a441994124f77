"""A system prompt is there on every turn, and a probe on no later one: in chat and in training alike."""

from dataclasses import replace

import pytest
import torch

from camvr import DialogueState, InputError
from camvr.data import Dialogue, Turn
from camvr.dialogue.lengths import check_lengths, turn_lengths
from tests.helpers import OFF, assert_close, make_model

FORMS = {
    "default": {},
    "recalled": {"recall_tokens": 40, "history_window": 1},
    "vectors": {"recall_tokens": 0},
    "text": {"history_window": None, **OFF},
}


@pytest.fixture(params=FORMS)
def model(request):
    with torch.no_grad():
        yield make_model(**FORMS[request.param])


def test_training_scores_each_answer_as_a_chat_under_the_same_system_prompt_does(model, dialogues):
    dialogue, state, expected = replace(dialogues[0], system="Be brief."), model.show(system="Be brief."), 0
    for turn in dialogue.turns:
        expected -= model.score_answers(turn.question, [turn.target], turn.images, state)[0]
        state = model.remember(turn.question, turn.target, turn.images, state)
    assert_close(model([dialogue], num_items_in_batch=1).loss, expected, 1e-2)
    assert (model([dialogues[0]], num_items_in_batch=1).loss - expected).abs() > 0.1


def test_the_state_keeps_it_until_it_is_replaced_or_removed(model, tmp_path):
    first = model.chat("Hello", system=" Be brief.\n", max_new_tokens=2)
    first.state.save(tmp_path / "state")
    state = model.chat("And?", state=DialogueState.load(tmp_path / "state"), max_new_tokens=2).state
    assert model.read(["Why?"], [state])[0].prompt.system == "Be brief."
    assert [model.show(state=state, system=text).system for text in ("Be kind.", "", None)] == [
        "Be kind.",
        None,
        "Be brief.",
    ]
    with pytest.raises(InputError, match="system must be text"):
        model.chat("Hello", system=["Be brief."])


def test_a_system_prompt_counts_towards_a_turns_length(model):
    with pytest.raises(InputError, match="Turn 1 of dialogue 'd' needs"):
        check_lengths(model, [Dialogue("d", [Turn("Hi", ["Hi"])], system="red " * 1100)], window=0)


def test_a_probe_is_trained_on_after_its_past_and_is_no_part_of_a_later_turns(model, dialogues, pictures):
    first, *rest = (replace(turn, depends_on=()) for turn in dialogues[0].turns)
    probes = [Turn("And this?", ["a blue one"], pictures[2:]), Turn("Tom?", ["red"])]
    turns = [first, replace(probes[0], probe=True), *rest, replace(probes[1], probe=True)]

    def last(*said):
        return model([Dialogue("d", said)], [[False] * (len(said) - 1) + [True]]).logits

    threads = [(first,), (first, probes[0]), *((first, *rest[:n]) for n in (1, 2, 3)), (first, *rest, probes[1])]
    assert_close(model([Dialogue("d", turns)]).logits, torch.cat([last(*thread) for thread in threads]))
    window = model.config.history_window
    expected = [turn_lengths(model, Dialogue("d", thread), window=window)[-1] for thread in threads]
    assert turn_lengths(model, Dialogue("d", turns), window=window) == expected
