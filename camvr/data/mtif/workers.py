"""Maps a function over indices in several processes, in order and with few results held at a time."""

import signal
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")

_CHUNK = 32
_function: Callable[[int], Any]  # in a worker: sent once, since it may carry every photo's scene graph


def _start_worker(function: Callable[[int], Any]) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle


def _run(indices: range) -> list[Any]:
    return [_function(index) for index in indices]


def map_indices(function: Callable[[int], Result], count: int, workers: int) -> Iterator[Result]:
    chunks = [range(start, min(start + _CHUNK, count)) for start in range(0, count, _CHUNK)]
    workers = min(workers, len(chunks))
    if workers == 1:
        yield from map(function, range(count))
        return
    with ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(function,)) as pool:
        running: deque[Future[list[Result]]] = deque()
        for chunk in chunks:
            running.append(pool.submit(_run, chunk))
            if len(running) > 2 * workers:
                yield from running.popleft().result()
        for future in running:
            yield from future.result()
