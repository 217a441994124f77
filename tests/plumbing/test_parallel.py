from functools import partial
from operator import add

import pytest

from camvr.plumbing.parallel import map_in_processes, map_in_threads


def test_processes_keep_the_order_and_take_each_calls_own_function():
    for start in (10, 500):
        assert list(map_in_processes(partial(add, start), 300, 2)) == list(range(start, start + 300))


def test_threads_keep_the_order_and_stop_at_an_interrupt():
    assert map_in_threads(str, range(500), "", "") == list(map(str, range(500)))
    begun = []

    def task(item):
        begun.append(item)
        if item == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        map_in_threads(task, range(100_000), "", "")
    assert len(begun) < 50_000
