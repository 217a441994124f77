"""Times rivals in turn, so that whatever else slows the machine slows them alike."""

import gc
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from statistics import median
from typing import Any, NamedTuple, TypeVar
from unittest.mock import patch

import torch
from torch.profiler import ProfilerActivity, profile
from tqdm import trange

Name = TypeVar("Name", bound=Hashable)

PER_TOKEN = "s a token"  # a cost, as every figure is, which is printed as a rate


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


class Laps(NamedTuple):
    """Seconds, one for each repeat."""

    whole: list[float]
    spent: list[dict[str, float]]  # in each method that was watched


class Clock:
    """A rival calls `start` after any work that does not count."""

    def __init__(self, repeat: int, read: Callable[[], float] = now) -> None:
        self.repeat, self.read, self.started = repeat, read, read()
        self.spent = defaultdict[str, float](float)

    def start(self) -> None:
        self.started = self.read()

    @contextmanager
    def watching(self, owner: type, *methods: str) -> Iterator[None]:
        """Adds what their calls take to `spent`, so that a share is measured within the very turn that is timed."""

        def watched(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
            def call(*arguments: Any) -> Any:
                before, result = self.read(), method(*arguments)
                self.spent[name] += self.read() - before
                return result

            return call

        replacements: dict[str, Any] = {name: watched(name, getattr(owner, name)) for name in methods}
        with patch.multiple(owner, **replacements):
            yield


Rival = Callable[[Clock], object]


def race(rivals: Mapping[Name, Rival], repeats: int, title: str) -> dict[Name, Laps]:
    """A first round is not counted. The order is reversed in every other round."""
    laps: dict[Name, Laps] = defaultdict(lambda: Laps([], []))
    gc.collect()
    gc.freeze()  # or a sweep of the model's objects falls on whichever rival is running
    for repeat in trange(repeats + 1, desc=title, leave=False):
        for name in list(rivals)[:: -1 if repeat % 2 else 1]:
            rivals[name](clock := Clock(repeat))
            ended = now()
            if repeat:
                laps[name].whole.append(ended - clock.started)
                laps[name].spent.append(clock.spent)
    gc.unfreeze()
    return dict(laps)


class Figure(NamedTuple):
    """A cost of camvr's beside a peer's: a time, a size or a count."""

    work: str
    peer: str
    ours: Sequence[float]
    theirs: Sequence[float]
    unit: str = "s"
    is_share: bool = False  # it is printed as a percentage of the peer's

    @property
    def ratios(self) -> list[float]:
        """The peer's cost over camvr's, round by round."""
        return [theirs / ours for ours, theirs in zip(self.ours, self.theirs, strict=True)]

    def row(self) -> str:
        """With the median ratio, and the least and greatest."""
        ratios, form = ([1 / ratio for ratio in self.ratios], ".1%") if self.is_share else (self.ratios, ".2f")
        spread = f" ({min(ratios):{form}}-{max(ratios):{form}})" if len(ratios) > 1 else ""
        ours, theirs = (_amount(median(costs), self.unit) for costs in (self.ours, self.theirs))
        return f"| {self.work} | {self.peer} | {ours} | {theirs} | {median(ratios):{form}}{spread} |"


def _amount(value: float, unit: str) -> str:
    if unit == PER_TOKEN:
        value, unit = 1 / value, "tokens a second"
    if unit == "s" and value < 1:
        value, unit = 1000 * value, "ms"
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} {unit}"


def peak_megabytes(work: Callable[[], object], device: torch.device) -> float:
    """The most that tensors made during the work took at once."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return (torch.cuda.max_memory_allocated(device) - before) / 1e6
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as trace:
        work()
    results: Any = trace.profiler
    changes = [event for event in results.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(event.nbytes() for event in sorted(changes, key=lambda event: event.start_ns()))) / 1e6
