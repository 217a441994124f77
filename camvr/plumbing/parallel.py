"""Works through many items at once, and gives the results in order."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")

_function: Callable[[int], Any]  # in a worker: sent once, since it may carry every photo's scene graph


def map_in_threads(task: Callable[[Item], Result], items: Sequence[Item], title: str, unit: str) -> list[Result]:
    """With a progress bar if it takes long."""
    threads = Parallel(min(32, cpu_count() + 4), backend="threading", return_as="generator")
    return list(tqdm(threads(map(delayed(task), items)), desc=title, total=len(items), unit=unit, delay=2))


def _keep(function: Callable[[int], Any]) -> None:
    global _function
    _function = function


def _call(index: int) -> Any:
    return _function(index)


def map_in_processes(function: Callable[[int], Result], count: int, workers: int) -> Iterator[Result]:
    if workers == 1:
        return map(function, range(count))
    processes = Parallel(workers, return_as="generator", initializer=_keep, initargs=(function,))
    return processes(map(delayed(_call), range(count)))
