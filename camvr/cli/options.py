"""Options that several commands share."""

import argparse
import json
from typing import Any, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(commands: Commands, name: str, summary: str, **options: Any) -> argparse.ArgumentParser:
    # No abbreviations: a flag added later would change what they mean.
    return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False, **options)


def add_memory_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--memory", action="store_true", help="give a plain backbone the memory that ships")


def add_model_options(parser: argparse.ArgumentParser, kind: str = "a checkpoint or a plain backbone") -> None:
    parser.add_argument("--model", required=True, help=f"{kind}: a folder or a Hub id")
    parser.add_argument("--backbone", help="where a checkpoint's backbone is, if it has moved")
    add_dtype_option(parser)


def add_dtype_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dtype",
        default="auto",
        choices=["auto", "float32", "bfloat16", "float16"],
        help="the weights' precision (default: bfloat16 where the hardware has it, else float32)",
    )


def add_reading_options(parser: argparse.ArgumentParser, *, can_skip: bool) -> None:
    parser.add_argument("--images", metavar="DIR", help="where relative image paths start (default: beside the file)")
    parser.add_argument("--fetch_urls", action="store_true", help="download the images that are given as URLs")
    if can_skip:
        parser.add_argument("--skip_bad", action="store_true", help="leave out, and list, dialogues with a problem")


def add_format_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=["terminal", "csv", "markdown", "latex"], default="terminal")


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON value")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not '{text}'")
    return int(text)
