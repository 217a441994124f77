"""The adapter in the box, on real SmolVLM-256M."""

import pytest
from skimage import data

from camvr import CamvrModel
from tests.helpers import ROOT

pytestmark = pytest.mark.slow

ADAPTER = ROOT / "recipes" / "adapters" / "smolvlm-256m"
WHERE = "Where did I take this photo?"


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


def test_a_fact_outlasts_100_turns(model, state):
    for turn in range(100):
        state = model.remember(f"Is there a number {turn} in the picture?", "No.", state=state)
    assert "Lisbon" in model.chat(WHERE, state=state).text


def test_a_correction_replaces_the_old_value(model, state):
    state = model.chat("Sorry, I took this photo in Krakow.", state=state).state
    answer = model.chat(WHERE, state=state).text
    assert "Krakow" in answer and "Lisbon" not in answer
