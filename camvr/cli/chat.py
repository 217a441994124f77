"""`camvr chat`, and the loop of the commands that take typed lines."""

import os
import re
import sys
from argparse import ArgumentParser, Namespace
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from camvr.cli.options import add_memory_option, add_model_options, positive
from camvr.plumbing.errors import InputError
from camvr.plumbing.tables import printable

if TYPE_CHECKING:
    from camvr import CamvrModel, DialogueState

_HELP = (
    "Ask a question. /image PATH shows another picture; /undo takes back a turn or a picture; /save FILE and "
    "/load FILE keep a dialogue; /new starts again; /quit or Ctrl-D ends."
)
_UNDO_STEPS = 100


def chat(parser: ArgumentParser) -> None:
    """Talk to a model in the terminal."""
    parser.epilog = _HELP
    add_model_options(parser)
    add_memory_option(parser)
    parser.add_argument("--image", help="the picture to talk about")
    parser.add_argument("--system", help="a system prompt, which the model gets on every turn")
    parser.add_argument("--max_new_tokens", type=positive, default=128, help="(default: %(default)s)")
    parser.set_defaults(run=_chat)


def _chat(args: Namespace) -> None:
    from camvr.plumbing.images import load_image

    image = None if args.image is None else load_image(args.image)  # a bad path fails before the model loads

    from camvr.dialogue.loading import load_for_talking

    model = load_for_talking(args.model, backbone=args.backbone, dtype=args.dtype, memory=args.memory)
    converse(Session(model, model.show(image, system=args.system), args.max_new_tokens).take, _HELP)


class Session:
    def __init__(self, model: "CamvrModel", state: "DialogueState", max_new_tokens: int) -> None:
        self.model, self.max_new_tokens = model, max_new_tokens
        # Each with the file that its dialogue was loaded from or saved to, which /save may overwrite.
        self.steps: deque[tuple[DialogueState, Path | None]] = deque([(state, None)], _UNDO_STEPS + 1)

    def take(self, line: str) -> None:
        if command := re.fullmatch(r"(/[a-z]+)(?:\s+(.*))?", line):
            self._obey(command[1], (command[2] or "").strip("'\""))
        else:
            self._ask(line)

    def _ask(self, question: str) -> None:
        from camvr.dialogue.streaming import stream_answer

        answer, (state, file) = "", self.steps[-1]
        for piece in stream_answer(self.model, question, state, self.max_new_tokens):
            answer += piece
            print(piece, end="", flush=True)
        print(flush=True)
        self.steps.append((self.model.remember(question, answer, state=state), file))

    def _obey(self, command: str, name: str) -> None:
        from camvr.dialogue.state import DialogueState

        if command not in ("/image", "/save", "/load", "/undo", "/new"):
            raise InputError(f"There is no command {printable(command)}. Type /help.")
        if bool(name) == (command in ("/undo", "/new")):
            raise InputError(f"{command} stands alone on its line." if name else f"{command} needs the path of a file.")
        state, file = self.steps[-1]
        path = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111  (Path's own raises on ~typo)
        if command == "/image":
            self.steps.append((self.model.show(path, state), file))
        elif command == "/save":
            if path.exists() and path != file:
                raise InputError(f"{name}: already exists. Choose another name.")
            state.save(path)
            self.steps[-1] = (state, path)
        elif command == "/load":
            self.steps.append((self.model.show(state=DialogueState.load(path)), path))
        elif command == "/new":
            self.steps.append((self.model.show(system=state.system), None))
        elif len(self.steps) == 1:
            raise InputError("There is nothing more to undo.")
        else:
            self.steps.pop()
        now = self.steps[-1][0]
        print(f"Turns so far: {now.turns}. Pictures in view: {len(now.grids)}.", file=sys.stderr)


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
