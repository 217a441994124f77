"""`camvr data build mtif`."""

from argparse import Namespace
from dataclasses import fields, replace

from camvr.cli.options import Commands, add_command


def register(builders: Commands) -> None:
    mtif = add_command(builders, "mtif", "Generate dialogues about rendered scenes.")
    mtif.add_argument("--out", required=True, help="a new folder")
    mtif.add_argument("--config", help="the mtif.json of an earlier build; flags override it")
    mtif.add_argument("--dialogues", type=int, help="in all three splits (default: 1000)")
    mtif.add_argument("--seed", type=int, help="(default: 0)")
    mtif.add_argument("--val_dialogues", type=int, help="(default: a tenth)")
    mtif.add_argument("--test_dialogues", type=int, help="(default: a tenth)")
    mtif.add_argument("--train_scenes", type=int, help="(default: one for each training dialogue)")
    mtif.set_defaults(run=_build_mtif)


def _build_mtif(args: Namespace) -> None:
    from camvr.data import MtifSettings, build_mtif

    flags = {item.name: value for item in fields(MtifSettings) if (value := getattr(args, item.name)) is not None}
    settings = replace(MtifSettings.load(args.config) if args.config else MtifSettings(), **flags)
    build_mtif(args.out, settings)
    sizes = ", ".join(f"{size} {split}" for split, size in settings.split_sizes().items())
    print(f"Wrote {sizes} dialogues to {args.out}")
