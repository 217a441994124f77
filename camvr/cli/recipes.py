"""`camvr recipes`."""

import shutil
from argparse import Namespace
from pathlib import Path

from camvr.cli.options import Commands, add_command
from camvr.files import require_unused, staged


def register(commands: Commands) -> None:
    parser = add_command(commands, "recipes", "Copy out the recipes, launch scripts and adapter that camvr comes with.")
    parser.add_argument("--out", default="recipes", help="a new folder (default: %(default)s, as the docs assume)")
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    package, out = Path(__file__).parents[1], Path(args.out).expanduser()
    # A wheel has them inside the package, and a clone beside it.
    shipped = package / "recipes" if (package / "recipes").is_dir() else package.parent / "recipes"
    require_unused(out, "--out")
    with staged(out) as scratch:
        shutil.copytree(shipped, scratch, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    print(f"Copied the recipes to {out}")
