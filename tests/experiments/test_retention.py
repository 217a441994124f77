import numpy as np
import pytest

from camvr.experiments.retention import retention


def _run(values):
    return {str(index): list(map(float, own)) for index, own in enumerate(values)}


def test_turns_weigh_the_same_whatever_their_dialogue():
    own, none, full = _run([[1, 1, 1], [0]]), _run([[1, 0, 0], [0]]), _run([[1, 1, 1], [1]])
    assert retention(own, none, full) == pytest.approx({"value": 2 / 3, "low": 0, "high": 1, "n": 4})


def test_the_interval_is_paired():
    none = np.random.default_rng(0).normal(size=(30, 2)) * 10  # dialogues differ far more than models do
    result = retention(_run(none + 0.3), _run(none), _run(none + 1))
    assert [result[end] for end in ("value", "low", "high")] == pytest.approx([0.3] * 3)


@pytest.mark.parametrize("full", [[0] * 20, [1] + [0] * 19, [-1] * 20])
def test_there_is_none_unless_full_is_clearly_above_none(full):
    assert retention(_run([[1]] * 20), _run([[0]] * 20), _run([[value] for value in full])) is None


def test_there_is_none_for_an_empty_bucket():
    assert retention({}, {}, {}) is None
