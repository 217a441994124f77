"""Works through many files at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_threads(task: Callable[[Item], Result], items: Sequence[Item], title: str, unit: str) -> list[Result]:
    """In order, with a progress bar if it takes long."""
    pool = ThreadPoolExecutor()
    try:
        return list(tqdm(pool.map(task, items), desc=title, total=len(items), unit=unit, delay=2))
    finally:
        pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for every item
