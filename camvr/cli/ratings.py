"""`camvr ratings`."""

from argparse import Namespace

from camvr.cli.compare import add_run_options, user_path
from camvr.cli.options import Commands, add_command, add_format_option, add_json_option, positive, print_json


def register(commands: Commands) -> None:
    ratings = add_command(commands, "ratings", "Have people rate several runs' answers, blind.")
    actions = ratings.add_subparsers(metavar="ACTION", required=True)

    sample = add_command(actions, "sample", "Write a page for raters, with the systems hidden, and its key.")
    add_run_options(sample)
    sample.add_argument("--out", metavar="PAGE.html", type=user_path, required=True, help="a new file, for raters")
    sample.add_argument("--key", metavar="KEY.json", type=user_path, required=True, help="a new file, not for raters")
    sample.add_argument("--dialogues", type=positive, default=100, help="how many, at most (default: %(default)s)")
    sample.add_argument("--seed", type=int, default=0, help="(default: %(default)s)")
    sample.set_defaults(run=_sample)

    merge = add_command(actions, "merge", "Merge raters' files into means, intervals and agreement.")
    merge.add_argument("files", nargs="+", metavar="FILE", type=user_path, help="one from each rater")
    merge.add_argument("--key", metavar="KEY.json", type=user_path, required=True, help="the study's key")
    add_format_option(merge)
    add_json_option(merge)
    merge.set_defaults(run=_merge)


def _sample(args: Namespace) -> None:
    from camvr.metrics.runs import open_runs
    from camvr.ratings import write_study

    runs = open_runs(args.runs)
    key = write_study(runs, args.out, args.key, count=args.dialogues, seed=args.seed, images=args.images)
    print(f"{len(key.dialogues):,} dialogues, with {len(key.responses()):,} answers for each rater.")
    print(f"Send raters this page, and nothing else: {args.out}")
    print(f"Then: camvr ratings merge FILE... --key {args.key}")


def _merge(args: Namespace) -> None:
    from camvr.ratings import merge_ratings
    from camvr.ratings.table import format_ratings

    merged = merge_ratings(args.key, args.files)
    if args.json:
        print_json(merged)
    else:
        print(format_ratings(merged, args.format))
