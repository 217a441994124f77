"""The adapter in the box, on real SmolVLM-256M."""

import pytest
from skimage import data

from camvr import CamvrConfig, CamvrModel, DialogueState
from camvr.dialogue.stored.migration import SHIPPED_FINGERPRINT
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


def test_it_is_small_and_gets_no_history_as_text(model):
    assert sum(path.stat().st_size for path in ADAPTER.rglob("*.*")) <= 12e6
    assert model.config.history_window == 0


def test_the_readmes_example_needs_the_memory(model, state):
    assert "Lisbon" in model.chat(WHERE, state=state).text
    assert "Lisbon" not in model.chat(WHERE).text


def test_a_state_of_the_release_answers_as_it_did(model):
    state = DialogueState.load(OLD_STATE)
    assert model.fingerprint() == state.model_id == SHIPPED_FINGERPRINT
    assert model.chat(DOG, state=state).text == "Biscuit"
    assert model.score_answers(DOG, ["Biscuit"], state=state).item() == pytest.approx(-0.0033, abs=2e-4)


@pytest.mark.parametrize("backbone", [SMOLVLM, "tiny:llava"])
def test_its_state_opens_with_a_new_model_whatever_the_tokenizer(backbone):
    new = CamvrModel.from_backbone(backbone, CamvrConfig(**ENCODERS))
    reply = new.chat(DOG, state=DialogueState.load(OLD_STATE), max_new_tokens=12)
    told = ["My locker code is 4471.", "I live in Porto. My dog is called Biscuit.", "It is raining."]
    print(reply.recalled, reply.text)
    assert [one.turn for one in reply.recalled] == [1, 2, 3] and reply.state.model_id == new.fingerprint()
    assert all(one.text.startswith(text) for one, text in zip(reply.recalled, told, strict=True))


def test_it_is_saved_again_as_it_was(model, tmp_path):
    model.save_pretrained(tmp_path)
    assert CamvrModel.from_pretrained(tmp_path).fingerprint() == SHIPPED_FINGERPRINT


def test_a_fact_outlasts_100_turns(model, state):
    for turn in range(100):
        state = model.remember(f"Is there a number {turn} in the picture?", "No.", state=state)
    assert "Lisbon" in model.chat(WHERE, state=state).text


def test_a_correction_replaces_the_old_value(model, state):
    state = model.chat("Sorry, I took this photo in Krakow.", state=state).state
    answer = model.chat(WHERE, state=state).text
    assert "Krakow" in answer and "Lisbon" not in answer
