"""`camvr data check`."""

import sys
from argparse import Namespace

from camvr.cli.options import Commands, add_command, add_json_option, print_json


def register(actions: Commands) -> None:
    check = add_command(actions, "check", "List every problem of a dialogue file and its images.")
    check.add_argument("file")
    add_json_option(check)
    check.set_defaults(run=_check)


def _check(args: Namespace) -> int:
    from camvr.data import check_dialogues

    result = check_dialogues(args.file)
    turns = sum(len(dialogue.turns) for dialogue in result.dialogues)
    counts = {"dialogues": len(result.dialogues), "turns": turns, "images": result.images}
    for problem in result.problems:
        print(problem, file=sys.stderr)
    if args.json:
        print_json({**counts, "problems": result.problems})
    else:
        print(", ".join(f"{name}: {count}" for name, count in {**counts, "problems": len(result.problems)}.items()))
    return 2 if result.problems else 0
