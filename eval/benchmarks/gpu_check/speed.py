"""The races of `make bench` that fit in about a minute. A ratio is recorded, and not judged."""

from collections.abc import Callable, Iterator
from functools import partial

from eval.benchmarks.gpu_check.findings import Findings, require
from eval.benchmarks.gpu_check.parts import PARTS
from eval.benchmarks.gpu_check.setting import Setting
from eval.benchmarks.speed import training, turns
from eval.benchmarks.speed.subject import Subject
from eval.benchmarks.speed.timing import Figure

_TURNS = (10, 50)
_RACES: dict[str, Callable[[Subject], Iterator[Figure]]] = {
    "Turns 10 and 50 are raced against a text history": partial(turns.measure, numbers=_TURNS),
    "Training is raced against a pass for each turn": training.packing,
}


def run(name: str, setting: Setting, findings: Findings) -> None:
    shape = setting.shapes[PARTS[name].size]
    subject = Subject(shape, is_shape=True, device=setting.device, repeats=setting.repeats, encoders=setting.encoders)
    for title, measure in _RACES.items():
        with findings.check(title) as seen:
            for count, figure in enumerate(measure(subject), start=1):
                findings.figure(figure)
                seen["figures"] = count
            require(seen, "The race gave no figure.")
