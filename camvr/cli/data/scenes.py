"""`camvr data build scenes`."""

from argparse import Namespace

from camvr.cli.options import Commands, add_command, add_json_option, positive, print_json


def register(builders: Commands) -> None:
    parser = add_command(builders, "scenes", "Draw scenes with ten-round dialogues, for search by conversation.")
    parser.add_argument("--out", required=True, help="a new folder")
    for split, size in (("train", 3000), ("val", 500), ("test", 2000)):
        parser.add_argument(f"--{split}", type=positive, default=size, help="scenes (default: %(default)s)")
    parser.add_argument("--train_dialogues", type=positive, default=4, help="for each training scene (default: 4)")
    parser.add_argument("--seed", type=int, default=0, help="(default: 0)")
    add_json_option(parser)
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    from camvr.data.search import build_scenes

    sizes = {key: getattr(args, key) for key in ("train", "val", "test", "train_dialogues")}
    counts = build_scenes(args.out, seed=args.seed, **sizes)
    if args.json:
        print_json(counts)
    else:
        print(f"Wrote {', '.join(f'{count} {split}' for split, count in counts.items())} dialogues to {args.out}")
