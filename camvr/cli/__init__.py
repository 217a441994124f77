"""Argument parsing and printing. Each command imports its machinery when it runs, so that `--help` is instant."""

import argparse
import io
import logging
import os
import re
import sys
import time
from collections.abc import Sequence

from camvr import __version__
from camvr.cli import chat, data, evaluate, score, search, serve, train
from camvr.cli.options import Command, add_commands
from camvr.plumbing.errors import InputError, did_you_mean

_COMMANDS: dict[str, Command] = {
    "demo": train.demo,
    "chat": chat.chat,
    "serve": serve.serve,
    "data": data.data,
    "train": train.train,
    "export": train.export,
    "recipes": train.recipes,
    "eval": evaluate.evaluate,
    "sweep": evaluate.sweep,
    "sweep-step": evaluate.sweep_step,
    "score": score.score,
    "compare": score.compare,
    "ratings": score.ratings,
    "fetch": score.fetch,
    "index": search.index,
    "search": search.search,
    "train-search": train.train_search,
    "eval-search": evaluate.eval_search,
    "eval-composed": evaluate.eval_composed,
}
_TAKE_OVERRIDES = ("train", "train-search")  # unknown flags override the recipe
_RESUME = (*_TAKE_OVERRIDES, "demo", "eval", "eval-search", "eval-composed", "sweep", "index")
_ECHO_DELAY = 15  # seconds


def _parser() -> argparse.ArgumentParser:
    description = "A fixed-size dialogue memory and a visual focus for vision-language models."
    parser = argparse.ArgumentParser(prog="camvr", description=description)
    parser.add_argument("--version", action="version", version=f"camvr {__version__}")
    add_commands(parser, _COMMANDS, title="commands", dest="command", metavar="COMMAND")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args, unknown = parser.parse_known_args(argv)
    if args.command == "search":  # argparse takes no more texts once a flag has followed the index
        args.texts += [word for word in unknown if not word.startswith("-")]
        unknown = [word for word in unknown if word.startswith("-")]
    if unknown and args.command not in _TAKE_OVERRIDES:
        flags, words = re.findall(r"--[\w-]+", args.parser.format_usage()), " ".join(unknown)
        hint = did_you_mean(unknown[0], flags)
        parser.exit(2, f"camvr: error: unknown arguments: {words}.{hint} See `{args.parser.prog} --help`.\n")
    args.overrides = unknown
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a narrow locale must not cost the user an answer
    logger, handler = logging.getLogger("camvr"), logging.StreamHandler()
    is_echo = os.environ.get("LOCAL_RANK", "0") not in ("0", "-1")  # a launcher's other processes
    logger.setLevel(logging.ERROR if is_echo else logging.INFO)
    logger.addHandler(handler)
    # Imported by peft whenever it is installed, it warns about a CPU kernel that camvr does not use.
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    try:
        return args.run(args) or 0
    except (InputError, OSError) as error:
        if is_echo:
            time.sleep(_ECHO_DELAY)  # if the first process has the same error, the launcher ends this one meanwhile
        print(f"camvr: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        mend = " Run the same command to resume." if args.command in _RESUME else ""
        print(f"\nStopped.{mend}", file=sys.stderr)
        return 130
    finally:
        logger.removeHandler(handler)
