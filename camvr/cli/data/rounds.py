"""`camvr data build rounds`."""

from argparse import Namespace

from camvr.cli.options import Commands, add_command, add_json_option, positive, print_json

_OPTIONS = ("dialogues", "rounds", "take_backs", "wordings", "skip_missing", "seed")


def register(builders: Commands) -> None:
    parser = add_command(builders, "rounds", "Make search dialogues of yes and no about photos, from their boxes.")
    add = parser.add_argument
    add("--annotations", required=True, metavar="FILE", help="a COCO instances file")
    add("--images", required=True, metavar="DIR", help="the folder of its photos")
    add("--out", required=True, help="a new .json file")
    add("--dialogues", type=positive, default=1, help="for each photo (default: 1)")
    add("--rounds", type=positive, default=5, help="after the opening, while things are left to ask (default: 5)")
    add("--take_backs", type=float, default=0.0, help="the share of answers that are wrong at first (default: 0)")
    add("--wordings", metavar="FILE", help="a YAML file of wordings, in place of camvr's")
    add("--skip_missing", action="store_true", help="leave out, and list, the photos that are missing")
    add("--seed", type=int, default=0, help="(default: 0)")
    add_json_option(parser)
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    from camvr.data.search import build_rounds

    options = {key: getattr(args, key) for key in _OPTIONS}
    count = build_rounds(args.annotations, args.images, args.out, **options)
    print_json({"dialogues": count}) if args.json else print(f"Wrote {count} dialogues to {args.out}")
