"""`camvr data build mtif`."""

from argparse import BooleanOptionalAction, Namespace
from dataclasses import fields, replace

from camvr.cli.options import Commands, add_command, add_json_option, positive, print_json


def register(builders: Commands) -> None:
    mtif = add_command(builders, "mtif", "Generate multi-step dialogues about drawn scenes or annotated photos.")
    mtif.add_argument("--out", required=True, help="a new folder")
    mtif.add_argument("--config", help="the mtif.json of an earlier build; flags override it")
    mtif.add_argument("--suite", choices=["full", "basic"], help="basic is the demo's short dialogues (default: full)")
    mtif.add_argument("--dialogues", type=int, help="in all three splits (default: 1000)")
    mtif.add_argument("--seed", type=int, help="(default: 0)")
    mtif.add_argument("--val_dialogues", type=int, help="(default: a tenth)")
    mtif.add_argument("--test_dialogues", type=int, help="(default: a tenth)")
    mtif.add_argument("--train_scenes", type=int, help="(default: one for each training dialogue)")
    mtif.add_argument("--min_turns", type=int, help="at least 2 (default: 2)")
    mtif.add_argument("--max_turns", type=int, help="at most 100; only test reaches it (default: 32)")
    mtif.add_argument("--kinds", nargs="+", metavar="KIND", help="such as reference,undo,rule (default: all)")
    mtif.add_argument("--annotations", metavar="FILE", help="a COCO instances file, for dialogues about photos")
    mtif.add_argument("--images", metavar="DIR", help="the folder of its photos")
    mtif.add_argument("--render", action=BooleanOptionalAction, help="draw the scenes' pictures (default: yes)")
    mtif.add_argument("--workers", type=positive, default=1, help="processes; the files stay the same (default: 1)")
    add_json_option(mtif)
    mtif.set_defaults(run=_build_mtif)


def _build_mtif(args: Namespace) -> None:
    from camvr.data import MtifSettings, build_mtif

    flags = {item.name: value for item in fields(MtifSettings) if (value := getattr(args, item.name)) is not None}
    settings = replace(MtifSettings.load(args.config) if args.config else MtifSettings(), **flags)
    summary = build_mtif(args.out, settings, workers=args.workers)
    if args.json:
        print_json(summary)
    else:
        sizes = ", ".join(f"{size} {split}" for split, size in settings.split_sizes().items())
        print(f"Wrote {sizes} dialogues to {args.out}")
