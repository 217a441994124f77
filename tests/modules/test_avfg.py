import pytest
import torch

from camvr import CamvrConfig
from camvr.dialogue.adapter import Adapter
from camvr.modules import AVFG
from tests.helpers import assert_close, scramble


def inputs(batch=2):
    torch.manual_seed(0)
    return torch.randn(batch, 24, 18, 12), torch.randn(batch, 5, 8), torch.ones(batch, 5, dtype=torch.bool)


@pytest.mark.parametrize(
    ("grid", "size"), [("global", (1, 1)), (7, (7, 7)), (14, (14, 14)), (28, (28, 28)), ("native", (24, 18))]
)
def test_the_map_is_computed_at_its_size_and_covers_the_patch_grid(grid, size):
    patches, context, mask = inputs()
    avfg = AVFG(grid_dim=12, context_dim=8, size=CamvrConfig(focus_grid=grid).focus_size, norm="group")
    scored = []
    avfg.score.register_forward_hook(lambda module, args, output: scored.append(output))
    focus = avfg(patches, context, mask)
    assert scored[0].shape[2:] == size and focus.shape == (2, 24, 18)
    assert focus.min() > 0 and focus.max() < 1
    assert (focus[0].std() < 1e-6) == (grid == "global")


def test_the_map_follows_the_mean_of_the_real_context_vectors():
    patches, context, mask = inputs()
    avfg = scramble(AVFG(grid_dim=12, context_dim=8, size=7, norm="group"))
    mask[:, 3:] = False
    focus = avfg(patches, context, mask)
    assert_close(avfg(patches, context[:, :3].mean(dim=1, keepdim=True), mask[:, :1]), focus, 1e-5)
    assert (avfg(patches, -context, mask) - focus).abs().max() > 0.01


@pytest.mark.parametrize("norm", ["group", "batch"])
def test_only_batch_norm_lets_neighbours_matter_in_training(norm):
    patches, context, mask = inputs()
    avfg = scramble(AVFG(grid_dim=12, context_dim=8, size=7, norm=norm))
    change = (avfg(patches, context, mask)[:1] - avfg(patches[:1], context[:1], mask[:1])).abs().max()
    assert (change > 1e-4) == (norm == "batch")


def test_batch_norm_trains_on_one_image_at_global_size():
    assert AVFG(grid_dim=12, context_dim=8, size=1, norm="batch")(*inputs(1)).isfinite().all()


def test_the_gate_starts_open_and_at_full_strength_is_equation_16():
    adapter = Adapter(CamvrConfig(use_memory=False, focus_gate=True), None, text_dim=6, grid_dim=12)
    grid, words = inputs()[0][0], torch.randn(5, 6)
    context = adapter.words(words)
    (maps,) = adapter.focus([[grid]], [context])
    assert torch.equal(adapter.guidance(words, context, [grid], maps).gates[0], torch.ones(24, 18))
    torch.nn.init.constant_(adapter.gate_strength, 20)
    assert_close(adapter.guidance(words, context, [grid], maps).gates, maps, 1e-6)
