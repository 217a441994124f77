"""Arithmetic at LLaVA-1.5-13B's shape. Nothing is timed, so any machine gives the same figures."""

from collections.abc import Iterator
from dataclasses import replace

from torch.utils.flop_counter import FlopCounterMode

from camvr import CamvrModel
from camvr.backbones import Backbone
from eval.benchmarks.speed import loops, turns
from eval.benchmarks.speed.subject import Subject, Talk
from eval.benchmarks.speed.timing import Clock, Figure, Laps, Rival

SHAPE, _LAYERS = "llava-hf/llava-1.5-13b-hf", 40


def gigaflops(rival: Rival, backbone: Backbone, layers: int = _LAYERS) -> Laps:
    """As if the decoder had that many layers. They all do the same, so the first is counted for those that it lacks."""
    counter, first = FlopCounterMode(display=False), f"{backbone.decoder_name}.layers.0"
    lacking = layers - backbone.model.config.get_text_config().num_hidden_layers

    def so_far() -> float:
        layer = sum(sum(ops.values()) for name, ops in counter.get_flop_counts().items() if name.endswith(first))
        return (counter.get_total_flops() + lacking * layer) / 1e9

    with counter:
        rival(clock := Clock(0, so_far))
        return Laps([so_far() - clock.started], [clock.spent])


def _load(subject: Subject, shape: str) -> CamvrModel:
    """Few CPUs are quick in bfloat16, and the counter does not know every fused kernel."""
    return replace(subject, model=shape, is_shape=True, layers=1, dtype="float32").load(attention="eager")


def measure(subject: Subject, shape: str = SHAPE) -> Iterator[Figure]:
    """With C at zero, where the decoder has least to do, and so the memory's share is greatest."""
    model = _load(subject, shape)
    talk, numbers = Talk(model.backbone), turns.TURNS
    start = loops.state_after(model, [])
    rivals = {(n, ""): loops.chat(model, talk, model.remember_turns(talk.history(n - 2), start)) for n in numbers}
    for (turn, form), rival in (rivals | turns.with_two_pictures(model, talk, min(numbers), max(numbers))).items():
        yield from turns.shares(f"At 13B, turn {turn}{form}", gigaflops(rival, model.backbone), "GFLOPs")
