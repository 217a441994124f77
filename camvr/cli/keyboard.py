"""The loop of the commands that take typed lines."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module

from camvr.errors import InputError


def _typed_lines(interactive: bool) -> Iterator[str]:
    if interactive:
        with suppress(ImportError):  # Windows has none, and needs none
            import_module("readline")  # gives `input` the arrow keys
    while True:
        try:
            line = input("> " if interactive else "").strip()
        except EOFError:
            return
        if line in ("/quit", "/exit"):
            return
        if line:
            yield line


def converse(obey: Callable[[str], None], help_text: str) -> None:
    """At a keyboard, a mistake or Ctrl-C ends one line. In a pipe, it ends the command."""
    if at_keyboard := sys.stdin.isatty():
        print(help_text, file=sys.stderr)
    for line in _typed_lines(at_keyboard):
        try:
            if line == "/help":
                print(help_text, file=sys.stderr)
            else:
                obey(line)
        except (InputError, OSError, KeyboardInterrupt) as error:
            if not at_keyboard:
                raise
            print(str(error) or "\nStopped.", file=sys.stderr)
