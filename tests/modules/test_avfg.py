import pytest
import torch

from camvr import CamvrConfig
from camvr.dialogue.adapter import Adapter
from camvr.modules import AVFG
from camvr.modules.avfg import SOURCES, Words
from tests.helpers import assert_close, scramble


def make(size=7, norm="group"):
    torch.manual_seed(0)
    return AVFG(text_dim=6, grid_dim=12, context_dim=8, size=size, norm=norm)


def subject(avfg, context=None):
    words = Words(torch.randn(5, 6, generator=torch.Generator().manual_seed(0)), torch.ones(5, SOURCES))
    return avfg.subject(words, torch.ones(3, 8) if context is None else context)


def logits(avfg, grids, subjects):
    return torch.stack([focus.logits for (focus,) in avfg.over([[grid] for grid in grids], subjects)])


@pytest.mark.parametrize(
    ("grid", "size"), [("global", (1, 1)), (7, (7, 7)), (14, (14, 14)), (28, (28, 28)), ("native", (24, 18))]
)
def test_the_map_is_computed_at_its_size_and_covers_the_patch_grid(grid, size):
    avfg, scored = make(CamvrConfig(focus_grid=grid).focus_size), []
    avfg.score.register_forward_hook(lambda module, args, output: scored.append(output))
    (focus,) = logits(avfg, torch.randn(1, 24, 18, 12), [subject(avfg)])
    assert scored[0].shape[2:] == size and focus.shape == (24, 18)
    assert (focus.std() < 1e-6) == (grid == "global")


def test_the_map_follows_c_and_the_words():
    avfg, grid, context = scramble(make()), torch.randn(24, 18, 12), torch.randn(3, 8)
    other_words = avfg.subject(Words(torch.randn(5, 6), torch.ones(5, SOURCES)), context)
    subjects = [subject(avfg, own) for own in (context, context.mean(dim=0, keepdim=True), -context)]
    usual, pooled, *others = logits(avfg, [grid] * 4, [*subjects, other_words])
    assert_close(pooled, usual, 1e-4)  # Eq. 14
    assert all((other - usual).abs().max() > 0.01 for other in others)


def test_a_thing_that_moves_takes_its_map_along():
    avfg, grid = scramble(make(None)), torch.zeros(20, 20, 12)
    grid[6:8, 7:9] = torch.randn(2, 2, 12)
    here, there = logits(avfg, [grid, grid.roll((3, 4), dims=(0, 1))], [subject(avfg)] * 2)
    assert_close(there, here.roll((3, 4), dims=(0, 1)), 1e-3)
    assert here[4, 7] != here[0, 0] == here[3, 7]  # two convolutions of 3 by 3 reach two cells


@pytest.mark.parametrize("norm", ["group", "batch"])
def test_only_batch_norm_lets_neighbours_matter_in_training(norm):
    avfg, grids = scramble(make(norm=norm)), torch.randn(2, 24, 18, 12)
    together, alone = (logits(avfg, own, [subject(avfg)] * len(own))[0] for own in (grids, grids[:1]))
    assert ((together - alone).abs().max() > 1e-3) == (norm == "batch")


def test_batch_norm_trains_on_one_image_at_global_size():
    avfg = make(1, "batch")
    assert logits(avfg, torch.randn(1, 24, 18, 12), [subject(avfg)]).isfinite().all()


def test_the_gate_starts_open_and_at_full_strength_is_equation_16():
    adapter = Adapter(CamvrConfig(use_memory=False, focus_gate=True, memory_dim=8), None, text_dim=6, grid_dim=12)
    (focuses,) = adapter.avfg.over([[torch.randn(24, 18, 12)]], [subject(adapter.avfg)])
    arguments = torch.randn(5, 6), torch.zeros(5, 8), focuses
    assert torch.equal(adapter.guidance(*arguments).gates[0], torch.ones(24, 18))
    torch.nn.init.constant_(adapter.gate_strength, 20)
    assert_close(adapter.guidance(*arguments).gates[0], focuses[0].logits.sigmoid(), 1e-6)
