"""The turns and commands of `camvr chat`."""

import re
import sys
from collections import deque
from pathlib import Path

from camvr.cli.options import typed_lines
from camvr.dialogue.model import CamvrModel
from camvr.dialogue.state import DialogueState
from camvr.dialogue.streaming import stream_answer
from camvr.errors import InputError
from camvr.metrics.styles import printable

_UNDO_STEPS = 100


class Session:
    def __init__(self, model: CamvrModel, state: DialogueState, max_new_tokens: int) -> None:
        self.model, self.max_new_tokens = model, max_new_tokens
        self.states = deque([state], _UNDO_STEPS + 1)
        self.own_files: set[Path] = set()  # that this dialogue was loaded from or saved to

    def run(self, help_text: str) -> None:
        if at_keyboard := sys.stdin.isatty():
            print(help_text, file=sys.stderr)
        for line in typed_lines(at_keyboard):
            try:
                if line == "/help":
                    print(help_text, file=sys.stderr)
                elif command := re.fullmatch(r"(/[a-z]+)(?:\s+(.*))?", line):
                    self._obey(command[1], (command[2] or "").strip("'\""))
                else:
                    self._ask(line)
            except (InputError, OSError, KeyboardInterrupt) as error:
                if not at_keyboard:
                    raise
                # A slip of the keyboard should not end the dialogue.
                print(str(error) or "\nStopped, and not remembered.", file=sys.stderr)

    def _ask(self, question: str) -> None:
        answer = ""
        for piece in stream_answer(self.model, question, self.states[-1], self.max_new_tokens):
            answer += piece
            print(piece, end="", flush=True)
        print(flush=True)
        self.states.append(self.model.remember(question, answer, state=self.states[-1]))

    def _obey(self, command: str, name: str) -> None:
        if command not in ("/image", "/save", "/load", "/undo", "/new"):
            raise InputError(f"There is no command {printable(command)}. Type /help.")
        if bool(name) == (command in ("/undo", "/new")):
            raise InputError(f"{command} stands alone on its line." if name else f"{command} needs the path of a file.")
        path = Path(name).expanduser().absolute()
        if command == "/image":
            self.states.append(self.model.show(name, self.states[-1]))
        elif command == "/save":
            if path.exists() and path not in self.own_files:
                raise InputError(f"{name}: already exists. Choose another name.")
            self.states[-1].save(path)
            self.own_files.add(path)
        elif command == "/load":
            self.states.append(self.model.show(state=DialogueState.load(path)))
            self.own_files = {path}
        elif command == "/new":
            self.states.append(self.model.show())
            self.own_files = set()
        elif len(self.states) == 1:
            raise InputError("There is nothing more to undo.")
        else:
            self.states.pop()
        now = self.states[-1]
        print(f"Turns so far: {now.turns}. Pictures in view: {len(now.grids)}.", file=sys.stderr)
