"""`camvr data`, and its commands for a file of dialogues."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from camvr.cli.build import build
from camvr.cli.options import READING, add_commands, add_flags, add_json_option, given, print_json

_FILE = "JSON, JSON Lines, Parquet, a datasets folder, CSV or TSV, in any shape that camvr reads"
_BARS = 12


def data(parser: ArgumentParser) -> None:
    """Build a data set, or check, convert or show a file."""
    add_commands(parser, {"build": build, "check": check, "convert": convert, "show": show}, metavar="ACTION")


def _add_file_options(parser: ArgumentParser, run: Callable[[Namespace], Any]) -> None:
    from camvr.data import check_dialogues

    parser.add_argument("file", help=_FILE)
    add_flags(parser, check_dialogues, images=READING["images"], fetch_urls=READING["fetch_urls"])
    add_json_option(parser)
    parser.set_defaults(run=run)


def check(parser: ArgumentParser) -> None:
    """List every problem of a file of dialogues and of its images."""
    _add_file_options(parser, _check)


def format_histogram(histogram: dict[int, int]) -> str:
    first, last = min(histogram), max(histogram)
    width = -(-(last - first + 1) // _BARS)
    bins = {low: sum(histogram.get(low + step, 0) for step in range(width)) for low in range(first, last + 1, width)}
    lines = [f"{'turns':>11}  dialogues"]
    for low, count in bins.items():
        label = str(low) if width == 1 else f"{low}-{low + width - 1}"
        lines.append(f"{label:>11}  {count:>9,}  {'#' * -(-40 * count // max(bins.values()))}".rstrip())
    return "\n".join(lines)


def _check(args: Namespace) -> int:
    from camvr.data import check_dialogues

    result = check_dialogues(args.file, **given(args, check_dialogues))
    turns, histogram = sum(len(dialogue.turns) for dialogue in result.dialogues), result.turn_histogram()
    counts = {"dialogues": len(result.dialogues), "turns": turns, "images": result.images}
    unanswered = sum(not turn.answers for dialogue in result.dialogues for turn in dialogue.turns)
    for problem in result.problems:
        print(problem, file=sys.stderr)
    for fault in (box_faults := result.box_faults()):
        print(f"No focus can train on {fault}", file=sys.stderr)
    if args.json:
        details = {"bad_dialogues": len(result.skipped), "shapes": result.shapes, "turn_histogram": histogram}
        others = {"unanswered_turns": unanswered, "unused_keys": result.unused_keys(), "box_faults": box_faults}
        context = {"system_prompts": result.system_prompts(), "probes": result.probes()}
        print_json({**counts, "problems": result.problems, **details, **others, **context})
    else:
        if histogram:
            print(f"Read as: {', '.join(result.shapes)}\n{format_histogram(histogram)}")
        if prompts := result.system_prompts():
            print(f"Dialogues with a system prompt: {prompts}")
        if probes := result.probes():
            print(f"Probes, which no later turn sees: {probes}")
        if unanswered:
            print(f"Turns without an answer: {unanswered}")
        if unused := result.unused_keys():
            print(f"Kept, and not shown to a model: {', '.join(unused[:20])}")
        summary = ", ".join(f"{name}: {count}" for name, count in {**counts, "problems": len(result.problems)}.items())
        print(summary + (f" (in {len(result.skipped)} of the records)" if result.skipped else ""))
    return 2 if result.problems else 0


def convert(parser: ArgumentParser) -> None:
    """Write another trainer's conversations, or a table, as a dialogue file."""
    from camvr.data import convert_dialogues

    _add_file_options(parser, _convert)
    meanings = {"skip_bad": READING["skip_bad"], "rename_duplicates": "make a second id 'a' into 'a#2'"}
    add_flags(parser, convert_dialogues, out="a new .jsonl file", **meanings)


def _convert(args: Namespace) -> None:
    from camvr.data import convert_dialogues

    done = convert_dialogues(args.file, **given(args, convert_dialogues))
    if args.json:
        print_json({"out": args.out, **asdict(done)})
    else:
        wrote = f"Wrote {done.dialogues} dialogues ({done.turns} turns) to {args.out}"
        skipped = f", and skipped {len(done.skipped)}" if done.skipped else ""
        print(f"Read {', '.join(done.shapes)}. {wrote}{skipped}")


def show(parser: ArgumentParser) -> None:
    """Write a page of sample dialogues with their pictures."""
    from camvr.data import show_dialogues

    _add_file_options(parser, _show)
    parser.add_argument("--out", help="the page (default: the file's name with .html, in this folder)")
    add_flags(parser, show_dialogues, count="how many dialogues", seed="draw them at random (default: the first ones)")


def _show(args: Namespace) -> None:
    from camvr.data import show_dialogues

    args.out = out = args.out or f"{Path(args.file).absolute().stem.strip('*-')}.html"
    count = show_dialogues(args.file, **given(args, show_dialogues))
    print_json({"out": out, "dialogues": count}) if args.json else print(f"Wrote {count} dialogues to {out}")
