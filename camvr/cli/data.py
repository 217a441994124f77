"""`camvr data build` and `camvr data check`."""

import sys
from argparse import Namespace
from dataclasses import fields, replace

from camvr.cli.options import Commands, add_command, add_json_option, print_json


def register(commands: Commands) -> None:
    data = add_command(commands, "data", "Build a data set, or check a dialogue file.")
    actions = data.add_subparsers(metavar="ACTION", required=True)
    builders = add_command(actions, "build", "Build a data set.").add_subparsers(metavar="NAME", required=True)

    mtif = add_command(builders, "mtif", "Generate dialogues about rendered scenes.")
    mtif.add_argument("--out", required=True, help="a new folder")
    mtif.add_argument("--config", help="the mtif.json of an earlier build; flags override it")
    mtif.add_argument("--dialogues", type=int, help="in all three splits (default: 1000)")
    mtif.add_argument("--seed", type=int, help="(default: 0)")
    mtif.add_argument("--val_dialogues", type=int, help="(default: a tenth)")
    mtif.add_argument("--test_dialogues", type=int, help="(default: a tenth)")
    mtif.add_argument("--train_scenes", type=int, help="(default: one for each training dialogue)")
    mtif.set_defaults(run=_build_mtif)

    check = add_command(actions, "check", "List every problem of a dialogue file and its images.")
    check.add_argument("file")
    add_json_option(check)
    check.set_defaults(run=_check)


def _build_mtif(args: Namespace) -> None:
    from camvr.data import MtifSettings, build_mtif

    flags = {item.name: value for item in fields(MtifSettings) if (value := getattr(args, item.name)) is not None}
    settings = replace(MtifSettings.load(args.config) if args.config else MtifSettings(), **flags)
    build_mtif(args.out, settings)
    sizes = ", ".join(f"{size} {split}" for split, size in settings.split_sizes().items())
    print(f"Wrote {sizes} dialogues to {args.out}")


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
