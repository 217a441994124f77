"""What the decoder gets once a dialogue does not fit. The weights are scrambled, so any choice must keep the rules."""

from dataclasses import replace
from random import Random

import pytest
import torch

from camvr import CamvrConfig, CamvrModel, InputError
from camvr.data import Dialogue, Turn
from camvr.dialogue.lengths import turn_lengths
from camvr.dialogue.memory.recall import needed_past
from camvr.modules.vcmu import LINKS, Links
from tests.helpers import ENCODERS, TINY, assert_close, first_logits, make_model

SENTENCES = [
    "My pet is a dog.",
    "Call the red star Tom.",
    "Is it red?",
    "猫がいる。",
    "And the first photo?",
    "Hello\n",
]
TIGHT = {"recall_tokens": 72, "span_tokens": 24}


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def random_turns(rng, pictures, count):
    """Short and long, some with no answer, and some of pictures alone."""

    def text(least):
        return " ".join(rng.choices(SENTENCES, k=rng.choice([least, 1, 1, 5])))

    shown = [rng.sample(pictures, rng.choice([0, 0, 1, 2])) for _ in range(count)]
    return [(text(not images), text(0), images) for images in shown]


def prompt_tokens(model, prompt):
    return len(model.backbone.prompt_ids(prompt, list(map(model.backbone.grid_tokens, prompt.grids))))


@pytest.mark.parametrize(
    ("seed", "config"), list(enumerate([{}, {"memory_slots": 6, "picture_slots": 3}, {"history_window": 1}]))
)
def test_chat_and_training_agree_on_a_dialogue_that_does_not_fit(seed, config, pictures):
    model, told = make_model(seed=seed, **TIGHT | config), random_turns(Random(seed), pictures, 9)
    turns = [Turn(question, [answer or "OK."], images) for question, answer, images in told]
    logits, state, row = model([Dialogue("d", turns)]).logits, None, 0
    for turn in turns:
        assert_close(first_logits(model, turn.question, turn.images, state), logits[row])
        state = model.remember(turn.question, turn.target, turn.images, state)
        row += len(model.backbone.answer_ids(turn.target))
    assert len(model.recall("Why?", state=state)) < len(turns)
    last = model([Dialogue("d", turns)], [[False] * 8 + [True]]).logits  # the turns before are then written together
    assert_close(last, logits[-len(last) :])


@pytest.mark.parametrize(
    "config", [{"memory_slots": 512}, {"memory_slots": 9, "picture_slots": 2}, {"recall_tokens": 0}]
)
def test_turns_remembered_together_are_as_one_by_one(config, pictures, monkeypatch):
    monkeypatch.setattr("camvr.dialogue.memory.unit._BLOCK", 7)
    model, state, rng = make_model(**TIGHT | config), None, Random(0)
    told = [
        *random_turns(rng, pictures, 6),
        *((question or "Hi", answer) for question, answer, _ in random_turns(rng, pictures, 12)),
    ]
    for turn in told:
        state = model.remember(*turn, state=state)
    together = model.remember_turns(told)
    (tensors, header), (expected, expected_header) = together.memory.stored(), state.memory.stored()
    assert header == expected_header and (together.turns, together.image_turn) == (state.turns, state.image_turn)
    assert bool(header["dropped_spans"]) == (config.get("memory_slots") == 9)
    assert_close(tensors["vectors"], expected["vectors"], 1e-3)
    assert_close(*(first_logits(model, "What is Tom?", state=one) for one in (together, state)), 1e-3)


@pytest.mark.parametrize("budget", [1, 12, 40, 150])
def test_the_past_stays_within_its_budgets_and_is_what_was_said(budget, pictures):
    model, state = make_model(seed=budget, recall_tokens=budget, recall_pictures=1, memory_slots=24), None
    told = random_turns(Random(budget), pictures, 12)
    turns = [Turn(question, [answer], images) for question, answer, images in told]
    most = turn_lengths(model, Dialogue("d", turns), window=0, answer_tokens=1)
    for (question, answer, images), length in zip(told, most, strict=True):
        state = model.show(images, state)
        (reading,) = model.read([question], [state])
        prompt = reading.prompt
        bare = replace(prompt, question=question, history=(), image_age=0)
        if prompt.history:  # or else there are only the pictures' numbers, which even the least budget allows
            joined = sum(not answer for _, answer in prompt.history)  # to the next, whose first word may then split
            assert prompt_tokens(model, prompt) - prompt_tokens(model, bare) <= budget + joined
            assert prompt_tokens(model, prompt) < length
        assert len(prompt.grids) <= len(state.grids) + 1
        assert all(one is other for one, other in zip(prompt.grids[::-1], state.grids[::-1], strict=False))
        for turn, speaker, text in reading.recalled:
            said = iter(told[turn - 1][speaker == "assistant"])
            assert all(letter in said for letter in text)
        assert [one.turn for one in reading.recalled] == sorted(one.turn for one in reading.recalled)
        state = model.remember(question, answer, state=state)


@pytest.mark.parametrize(
    "name", [TINY, "tiny:llava", "tiny:qwen-vl-chat", "tiny:qwen2.5-vl"], ids=lambda name: str(name)[-7:]
)
def test_recall_never_overflows_the_backbones_context(name, pictures):
    model, question = make_model(name), "What of the first photo and the second photo?"
    state = model.remember_turns([(f"Look at number {n}.", "OK.", pictures[n % 3]) for n in range(4)])
    least = prompt_tokens(model, model.read([question], [model.show(pictures[0])])[0].prompt) + 4
    sizes = set()
    for spare in [*range(0, 120, 5), *range(120, 900, 30)]:
        model.backbone.max_length = least + spare
        sizes.add(size := prompt_tokens(model, model.read([question], [state], answer_tokens=4)[0].prompt) + 4)
        assert size <= least + spare
    assert len(sizes) > 2


def test_a_turn_with_no_room_for_itself_is_refused_whatever_its_past():
    model = make_model()
    for state in (None, model.remember("Hello", "Hi")):
        with pytest.raises(InputError, match="limit for"):
            model.chat("Hi", state=state, max_new_tokens=2000)


def test_a_reply_and_recall_say_what_the_decoder_got(pictures):
    model = make_model()
    state = model.remember_turns(
        [("Look.", "A star.", pictures[0]), ("My pet is a dog.", ""), ("", "OK.", pictures[1])]
    )
    found = model.recall("And this?", pictures[2], state)
    reply = model.chat("And this?", pictures[2], state, max_new_tokens=1)
    said = [(1, "user", "Look."), (1, "assistant", "A star."), (2, "user", "My pet is a dog."), (3, "assistant", "OK.")]
    assert list(found) == list(reply.recalled) == said
    assert found.picture_turns == reply.picture_turns == (1, 3, 4)
    assert (state.turns, reply.dropped_spans, reply.dropped_pictures) == (3, 0, 0)
    assert not model.recall("Hello")


def test_the_newest_turn_is_there_once_whatever_the_question():
    told = [(f"Number {number}.", "OK.") for number in range(20)]
    for window in (0, 2):
        model = make_model(history_window=window, **TIGHT)
        (reading,) = model.read(["Why?"], [model.remember_turns(told)])
        history = list(reading.prompt.history)
        assert history[-max(1, window) :] == told[-max(1, window) :] and len(set(history)) == len(history) < 10


@pytest.mark.parametrize(
    ("old", "new", "opening", "expected"),
    [
        (0.2, 0.8, 0.9, [1]),  # a correction
        (0.2, 0.8, 0.0, [0, 1]),  # the gate saw none
        (0.45, 0.55, 0.9, [0, 1]),  # the question needs both, whatever the gate saw
        (0.8, 0.2, 0.9, [0, 1]),  # it asks for the earlier value
        (0.97, 0.03, 0.0, [0]),
    ],
)
def test_a_revised_span_is_left_out_only_where_the_question_prefers_its_reviser(old, new, opening, expected):
    model = make_model(recall_tokens=72)
    state, steps = model.remember_turns([("Is it red?", "OK.")] * 20), model.steps
    links = Links(torch.zeros(20, LINKS, dtype=torch.long), torch.zeros(20, LINKS))
    links.openings[1, 0] = opening
    attention = steps.attend(state, ["Is it?"])[0]._replace(
        memory=replace(state.memory, links=links),
        spans=torch.tensor([0, old, new, *[0] * 18]).log(),
        about_all=torch.tensor([-9.0]),
    )
    assert needed_past(attention, model.config, steps.room(state, "Is it?", 1)).slots == [*expected, 19]


@pytest.mark.parametrize(
    ("said", "expected"),
    [
        (["The code is 4471.", "Sorry, 9023."], [1]),
        (["My boss is Anna Berg.", "My boss is Omar now."], [1]),
        (["Flight BA117 has gate 12.", "Sorry, its new gate will be 30."], [0, 1]),
        (["green fence, red door, white shed", "no, yellow door"], [0, 1]),
        (["We meet on Monday.", "Make it Tuesday.", "Back to the first day, please."], [0, 1, 2]),
        (["It costs 500.", "Make that 700.", "Sorry, 650."], [2]),
    ],
)
def test_a_correction_brings_what_it_revised_if_that_says_more(said, expected):
    model, last = make_model(recall_tokens=160), len(said) - 1
    state = model.remember_turns([(text, "OK.") for text in (*said, *["Is it red?"] * (30 - len(said)))])
    links = Links((torch.arange(30) - 1).clamp(min=0)[:, None].expand(-1, LINKS), torch.zeros(30, LINKS))
    links.openings[1 : len(said), 0] = 0.9
    attention = model.steps.attend(state, ["Is it?"])[0]._replace(
        memory=replace(state.memory, links=links), spans=torch.eye(31)[1 + last].log(), about_all=torch.tensor([-9.0])
    )
    assert needed_past(attention, model.config, model.steps.room(state, "Is it?", 1)).slots == [*expected, 29]


def test_an_untrained_memory_finds_a_rare_word_and_a_picture_by_its_place(pictures):
    torch.manual_seed(0)
    model = CamvrModel.from_backbone(TINY, CamvrConfig(recall_tokens=128, **ENCODERS), dtype="float32")
    told = [("Look.", "OK.", pictures[number % 3]) for number in range(6)]
    told += [("Is it red?", "No.")] * 5 + [("My locker code is 4471.", "OK.")] + [("Is it blue?", "No.")] * 5
    state = model.remember_turns(told)
    assert (12, "user", "My locker code is 4471.") in model.recall("What is my locker code?", state=state).recalled
    (reading,) = model.read(["What is in the second photo?"], [state])
    assert 2 in reading.picture_turns and reading.picture_turns[-1] == 6
    assert torch.equal(reading.prompt.grids[reading.picture_turns.index(2)], model.features(pictures[1]))


def test_a_full_memory_says_so_and_keeps_the_newest(pictures):
    model, state = make_model(memory_slots=4, picture_slots=3), None
    for turn in range(1, 8):
        reply = model.chat(f"Number {turn}?", pictures[turn % 3], state, max_new_tokens=1)
        state, memory = reply.state, reply.state.memory
        assert (reply.dropped_spans, reply.dropped_pictures) == (max(0, turn - 4), max(0, turn - 3))
        assert len(memory.said) == min(turn, 4) and memory.spans[-1].question == f"Number {turn}?"
        assert [one.number for one in memory.seen] == list(range(1, turn + 1))[-3:]
        assert (memory.links.slots < torch.arange(len(memory.said))[:, None])[memory.links.openings > 0].all()


def test_pictures_in_view_stay_even_past_picture_slots(pictures):
    model = make_model(picture_slots=2)
    reply = model.chat("These?", pictures, model.remember("Look.", "OK.", pictures[0]), max_new_tokens=1)
    assert reply.picture_turns == (2, 2, 2) and reply.dropped_pictures == 1


def test_a_picture_that_no_turn_was_about_was_never_shown(pictures):
    model = make_model()
    state = model.show(pictures[2], model.show(pictures[1], model.remember("Look.", "OK.", pictures[0])))
    (reading,) = model.read(["Why?"], [state])
    assert reading.picture_turns == (1, 2) and state.memory.pictures_shown == 2
    assert_close(reading.prompt.grids, [model.features(picture) for picture in pictures[::2]])
