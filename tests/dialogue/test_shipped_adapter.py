"""The adapter in the box, on real SmolVLM-256M."""

import pytest
from skimage import data

from camvr import CamvrConfig, CamvrModel, DialogueState
from camvr.demo import shipped_talk
from camvr.dialogue.memory.encoders import with_named_encoders
from camvr.dialogue.stored.migration import SHIPPED_FINGERPRINT
from camvr.training import Recipe
from tests.helpers import ENCODERS, FIXTURES, ROOT, SMOLVLM

pytestmark = pytest.mark.slow

ADAPTER = ROOT / "recipes" / "adapters" / "smolvlm-256m"
WHERE = "Where did I take this photo?"
DOG = "What is my dog called?"
OLD_STATE = FIXTURES / "v3" / "shipped_state.safetensors"


@pytest.fixture(scope="module")
def model():
    return CamvrModel.from_pretrained(ADAPTER)


@pytest.fixture(scope="module")
def state(model):
    """After the README's first three turns."""
    state = model.show(data.__path__[0] + "/motorcycle_left.png")
    for question in ("I took this photo in Lisbon.", "What is in the picture?", "Is it day or night?"):
        state = model.chat(question, state=state).state
    return state


def test_it_is_small_and_has_the_settings_of_its_recipe(model):
    assert sum(path.stat().st_size for path in ADAPTER.rglob("*.*")) <= 12e6
    assert model.config == with_named_encoders(Recipe.load(ADAPTER.with_suffix(".yaml")).model, SMOLVLM)


def test_the_readmes_example_needs_the_memory(model, state):
    assert "Lisbon" in model.chat(WHERE, state=state).text
    assert "Lisbon" not in model.chat(WHERE).text


def test_a_dialogue_that_was_saved_with_the_adapter_of_the_release_goes_on(model):
    state = DialogueState.load(OLD_STATE)
    assert state.model_id == SHIPPED_FINGERPRINT != model.fingerprint()
    assert "Biscuit" in model.chat(DOG, state=state).text


def test_its_map_finds_what_is_named_or_meant_and_stays_faint_for_what_is_absent(model):
    def peak(question, state):
        row, column = divmod(int(model.focus_for(question, state=state)[0].argmax()), 32)
        return column / 32, row / 32

    state = model.show(data.__path__[0] + "/coffee.png")
    meant = model.remember("Look at the cup.", "OK.", state=state)
    for x, y in (peak("Where is the cup?", state), peak("What colour is it?", meant)):
        assert 0.28 < x < 0.69 and y < 0.75
    assert model.focus_for("Is there a bus?", state=meant)[0].max() < 0.5


def test_it_acknowledges_a_statement_describes_when_asked_and_knows_what_it_was_not_told(model, state):
    assert len(model.chat("My brother is called Anil.", state=state, max_new_tokens=24).text.split()) >= 4
    assert "motorcycle" in model.chat("Please describe it in detail.", state=state, max_new_tokens=40).text
    assert "haven't told me" in model.chat("Which hotel did I stay at?", state=state, max_new_tokens=24).text


@pytest.mark.parametrize("backbone", [SMOLVLM, "tiny:llava"])
def test_its_state_opens_with_a_new_model_whatever_the_tokenizer(backbone):
    new = CamvrModel.from_backbone(backbone, CamvrConfig(**ENCODERS))
    reply = new.chat(DOG, state=DialogueState.load(OLD_STATE), max_new_tokens=12)
    told = ["My locker code is 4471.", "I live in Porto. My dog is called Biscuit.", "It is raining."]
    print(reply.recalled, reply.text)
    assert [one.turn for one in reply.recalled] == [1, 2, 3] and reply.state.model_id == new.fingerprint()
    assert all(one.text.startswith(text) for one, text in zip(reply.recalled, told, strict=True))


def test_a_request_that_comes_with_a_new_photo_is_about_that_photo(model, state):
    reply = model.chat(
        "And this is ours. Please describe it.", data.__path__[0] + "/chelsea.png", state, max_new_tokens=24
    )
    assert "cat" in reply.text and "motorcycle" not in reply.text


def test_it_is_saved_again_as_it_was(model, tmp_path):
    model.save_pretrained(tmp_path)
    assert CamvrModel.from_pretrained(tmp_path).fingerprint() == model.fingerprint()


def test_a_fact_outlasts_100_turns(model, state):
    for turn in range(100):
        state = model.remember(f"Is there a number {turn} in the picture?", "No.", state=state)
    assert "Lisbon" in model.chat(WHERE, state=state).text


def test_a_correction_replaces_the_old_value(model, state):
    state = model.chat("Sorry, I took this photo in Krakow.", state=state).state
    answer = model.chat(WHERE, state=state).text
    assert "Krakow" in answer and "Lisbon" not in answer


def test_the_demo_shows_it_with_its_maps_and_what_it_recalled():
    talk = shipped_talk(ADAPTER, "float32")
    asked = next(turn for turn in talk.turns if turn["question"].startswith("Which city"))
    assert any("Trieste" in line for line in asked["recalled"])
    assert len({turn["veil"] for turn in talk.turns}) > 3
