"""`camvr data build edits`."""

from argparse import Namespace

from camvr.cli.options import Commands, add_command, add_json_option, positive, print_json


def register(builders: Commands) -> None:
    parser = add_command(builders, "edits", "Draw scenes and queries that edit them, for `camvr eval-composed`.")
    parser.add_argument("--out", required=True, help="a new folder")
    parser.add_argument("--queries", type=positive, default=200, help="each adds three pictures (default: 200)")
    parser.add_argument("--seed", type=int, default=0, help="(default: 0)")
    add_json_option(parser)
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    from camvr.data.composed.build import build_edits

    counts = build_edits(args.out, args.queries, args.seed)
    if args.json:
        print_json(counts)
    else:
        print(f"Wrote {counts['queries']} queries and {counts['images']} pictures to {args.out}")
