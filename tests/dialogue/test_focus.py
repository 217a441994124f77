import pytest
import torch

from camvr import CamvrConfig, InputError
from camvr.dialogue.focus import shown_again
from camvr.dialogue.losses.focus import attention_loss, box_loss, covered
from tests.helpers import assert_close, make_model

WHOLE = (0, 0, 1, 1)


def test_a_box_covers_cells_by_area():
    expected = torch.tensor([[[0, 0.5, 1, 1], [0, 0.25, 0.5, 0.5]]])
    assert_close(covered([(0.375, 0, 1, 0.75)], WHOLE, (2, 4)), expected)
    assert covered([], WHOLE, (2, 4)).shape == (0, 2, 4)


def test_the_best_map_for_a_box_is_that_box_and_for_none_is_dark():
    shares = covered([(0.5, 0, 1, 0.25)], WHOLE, (8, 8))
    right, dark = 16 * shares[0] - 8, torch.full((8, 8), -8.0)
    assert box_loss(right, shares) < 0.01 and all(box_loss(wrong, shares) > 2 for wrong in (right.T, dark, -dark))
    assert box_loss(dark, shares[:0]) < 0.01 and box_loss(right, shares[:0]) > 2


def test_attention_teaches_where_and_not_how_strongly():
    attention, right = torch.zeros(4, 4), torch.zeros(8, 8)
    attention[1, 3], right[2:4, 6:] = 0.01, 12
    assert attention_loss(right, attention) < 0.01 and attention_loss(right.T, attention) > 5
    assert_close(attention_loss(right.T - 5, 7 * attention), attention_loss(right.T, attention), 1e-3)


@pytest.mark.parametrize(
    ("form", "peak", "corner"), [("crop", (0, 7), (0, 4)), ("crop", (4, 2), (3, 1)), ("centre", (0, 7), (2, 2))]
)
def test_a_crop_is_the_half_of_each_side_around_the_peak(form, peak, corner):
    grid, focus = torch.rand(8, 8, 3), torch.zeros(8, 8)
    focus[peak] = 1
    window = grid[corner[0] : corner[0] + 4, corner[1] : corner[1] + 4]
    assert torch.equal(shown_again(grid, focus, form, 4).grid, window.repeat_interleave(2, 0).repeat_interleave(2, 1))


@pytest.mark.parametrize("level", [0.1, 0.9], ids=["absent", "whole"])
def test_only_the_control_is_shown_when_the_map_singles_nothing_out(level):
    arguments = torch.rand(8, 8, 3), level + 0.05 * torch.rand(8, 8)
    assert [form for form in ("tokens", "crop", "centre") if shown_again(*arguments, form, 4)] == ["centre"]


@pytest.mark.parametrize("config", [{}, {"use_memory": False, "history_window": 2}], ids=["memory", "text"])
def test_an_earlier_turn_moves_the_map(config, pictures):
    model = make_model(**config)
    model.adapter.avfg.context.weight.data.zero_()  # so it is the words, and not C
    states = [model.remember(text, "OK.", pictures[0]) for text in ("Look at the star.", "Look at the circle.")]
    star, circle = (model.focus_for("Is it red?", state=state)[0] for state in states)
    assert not torch.allclose(star, circle, atol=1e-6)


@pytest.mark.parametrize("config", [{"use_focus": False}, {"focus_grid": "global"}])
def test_showing_again_needs_a_map(config):
    with pytest.raises(InputError, match="focus_again ranks tokens"):
        CamvrConfig(focus_again="crop", **config)
