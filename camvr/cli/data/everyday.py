"""`camvr data build everyday`."""

from argparse import Namespace

from camvr.cli.options import Commands, add_command, add_json_option, positive, print_json


def register(builders: Commands) -> None:
    parser = add_command(builders, "everyday", "Write everyday chat with facts to recall and a photo in view.")
    parser.add_argument("--out", required=True, help="a new folder")
    parser.add_argument("--images", metavar="FOLDER", help="your photos (default: those that come with scikit-image)")
    parser.add_argument(
        "--backbone",
        default="HuggingFaceTB/SmolVLM-256M-Instruct",
        help="the model that you will train, whose own answers are mixed in (default: %(default)s)",
    )
    parser.add_argument("--dialogues", type=positive, default=600, help="(default: %(default)s)")
    parser.add_argument("--views", type=positive, default=48, help="the most photos to use (default: %(default)s)")
    parser.add_argument("--feature_cache", metavar="FOLDER", help="keeps the encoded photos, as in training")
    parser.add_argument("--seed", type=int, default=0, help="(default: 0)")
    add_json_option(parser)
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    from camvr.training.everyday import build_everyday

    options = {key: getattr(args, key) for key in ("images", "dialogues", "views", "feature_cache", "seed")}
    counts = build_everyday(args.out, args.backbone, **options)
    if args.json:
        print_json(counts)
    else:
        print(f"Wrote {counts['dialogues']} dialogues with {counts['views']} photos to {args.out}")
