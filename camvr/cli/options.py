"""What the commands share: subcommands that are defined on use, flags that follow a signature, and common options."""

import json
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Mapping, Sequence
from inspect import getdoc, isclass, signature
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from camvr.plumbing.settings import alternatives
from camvr.plumbing.tables import STYLES

Command = Callable[[ArgumentParser], None]  # adds the flags, and `run` as a default. Its docstring is the summary.

READING = {
    "images": "DIR: where relative image paths start (default: beside the file)",
    "fetch_urls": "download the images that are given as URLs",
    "skip_bad": "leave out, and list, dialogues with a problem",
}


class _Subcommand(ArgumentParser):
    """It gets its flags only when it is chosen, since they may take an import."""

    command: Command | None = None

    def parse_known_args(self, *arguments: Any, **options: Any) -> Any:
        if command := self.command:
            self.command = None
            command(self)
            self.set_defaults(parser=self)  # the innermost wins
        return super().parse_known_args(*arguments, **options)


def add_commands(parser: ArgumentParser, commands: Mapping[str, Command], **options: Any) -> None:
    """One with no docstring is not listed."""
    group = parser.add_subparsers(required=True, parser_class=_Subcommand, **options)
    for name, command in commands.items():
        listing: dict[str, Any] = {"help": summary} if (summary := getdoc(command)) else {}
        # No abbreviations: a flag added later would change what they mean.
        group.add_parser(name, description=summary, allow_abbrev=False, **listing).command = command


def add_flags(parser: Any, target: Callable[..., Any], /, **meanings: str) -> None:
    """A flag for each of these parameters of a function or a settings class, with the type and default that it has.

    A meaning may open with the value's name, as in "DIR: where they are". A flag that is not given is None.
    """
    parameters = signature(target).parameters
    for name, meaning in meanings.items():
        default, hint = parameters[name].default, alternatives(parameters[name].annotation)[0]
        options: dict[str, Any] = {"default": None, "required": default is parameters[name].empty}
        if (opening := meaning.partition(": "))[0].isupper():
            options["metavar"], _, meaning = opening
        if hint is bool:
            options["action"] = "store_true" if default is False else BooleanOptionalAction
        elif get_origin(hint) is Literal:
            options["choices"] = get_args(hint)
        elif get_origin(hint) is tuple:
            options |= {"type": get_args(hint)[0], "nargs": len(get_args(hint))}
        elif get_origin(hint) in (list, Sequence):
            options |= {"nargs": "+", "action": "extend"}
        elif hint in (int, float):  # a settings class checks its own ranges
            options["type"] = positive if hint is int and default and not isclass(target) else hint
        if type(default) in (int, float, str):
            meaning += f" (default: {default})"
        parser.add_argument(f"--{name}", help=meaning.strip(), **options)


def given(args: Namespace, target: Callable[..., Any]) -> dict[str, Any]:
    """The arguments for `target` that the command line has."""
    return {name: value for name in signature(target).parameters if (value := getattr(args, name, None)) is not None}


def add_memory_option(parser: ArgumentParser) -> None:
    parser.add_argument("--memory", action="store_true", help="give a plain backbone the memory that ships")


def add_model_options(parser: ArgumentParser, kind: str = "a checkpoint or a plain backbone") -> None:
    parser.add_argument("--model", required=True, help=f"{kind}: a folder or a Hub id")
    parser.add_argument("--backbone", help="where a checkpoint's backbone is, if it has moved")
    add_dtype_option(parser)


def add_dtype_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--dtype",
        default="auto",
        choices=["auto", "float32", "bfloat16", "float16"],
        help="the weights' precision (default: bfloat16 where the hardware has it, else float32)",
    )


def add_format_option(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=STYLES, default="terminal")


def add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON value")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"must be a whole number above 0, not '{text}'")
    return int(text)


def user_path(text: str) -> Path:
    return Path(text).expanduser()
