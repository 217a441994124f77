import numpy as np
import pytest

from camvr.experiments.results import retention, shared_values
from camvr.metrics.measured import Item
from tests.reports.made_up import answered


def _run(values):
    return {str(index): list(map(float, own)) for index, own in enumerate(values)}


def test_turns_weigh_the_same_whatever_their_dialogue():
    own, none, full = _run([[1, 1, 1], [0]] * 10), _run([[1, 0, 0], [0]] * 10), _run([[1, 1, 1], [1]] * 10)
    result = retention(own, none, full)
    assert (result["value"], result["n"]) == (pytest.approx(2 / 3), 40) and 0.3 < result["low"] < 2 / 3 < result[
        "high"
    ] < 1


def test_only_turns_that_all_runs_have_are_paired():
    items = list(map(Item, answered("11", "1"), [1, 2, 3]))
    assert shared_values(items[1:], items[:2]) == [{"d0": [2]}] * 2


def test_the_interval_is_paired():
    rng = np.random.default_rng(0)
    none = rng.normal(size=(30, 2)) * 10  # dialogues differ far more than models do
    result = retention(_run(none + rng.normal(0.3, 0.01, (30, 2))), _run(none), _run(none + 1))
    assert 0.29 < result["low"] < result["high"] < 0.31
    assert retention(_run(none + 0.3), _run(none), _run(none + 1))["low"] is None


@pytest.mark.parametrize("full", [[0] * 20, [1] + [0] * 19, [-1] * 20])
def test_there_is_none_unless_full_is_clearly_above_none(full):
    assert retention(_run([[1]] * 20), _run([[0]] * 20), _run([[value] for value in full])) is None


def test_there_is_none_for_an_empty_bucket():
    assert retention({}, {}, {}) is None
