"""`camvr recipes`."""

import shutil
from argparse import Namespace
from pathlib import Path

from camvr.cli.options import Commands, add_command
from camvr.files import require_unused, shipped_recipes, staged


def register(commands: Commands) -> None:
    parser = add_command(commands, "recipes", "Copy out the recipes, launch scripts and adapter that camvr comes with.")
    parser.add_argument("--out", default="recipes", help="a new folder (default: %(default)s, as the docs assume)")
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    out = Path(args.out).expanduser()
    require_unused(out, "--out")
    with staged(out) as scratch:
        shutil.copytree(shipped_recipes(), scratch, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    print(f"Copied the recipes to {out}")
