"""Says where in a sweep a mistake lies."""

from collections.abc import Iterator
from contextlib import contextmanager

from camvr.errors import InputError


@contextmanager
def located(where: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
