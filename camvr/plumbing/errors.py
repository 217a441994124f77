"""The exception that stands for a user's mistake."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the place and the mend; commands print it and exit 2."""


class UnsupportedBackbone(InputError):
    """A model that camvr cannot add its modules to. It may still be evaluated as a baseline."""


@contextmanager
def located(where: object) -> Iterator[None]:
    """Put the place before the message of a mistake that is found inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A hint to append to a message, or nothing when no known word is close."""
    matches = get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean '{matches[0]}'?" if matches else ""


def first_line(error: BaseException) -> str:
    """The gist of a library's exception, to quote inside one message."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


def check_format_version(found: object, newest: int, where: object) -> None:
    # Spreadsheets and data frames hand a 1 back as 1.0 or "1".
    if str(found).removesuffix(".0") not in map(str, range(1, newest + 1)):
        raise InputError(
            f"{where}: format_version is {found!r}, and this camvr reads up to version {newest}. "
            "If a newer camvr wrote the file, upgrade."
        )
