"""`camvr eval-composed`."""

from argparse import Namespace
from dataclasses import fields
from functools import partial
from pathlib import Path

from camvr.cli.options import (
    Commands,
    add_command,
    add_dtype_option,
    add_format_option,
    add_json_option,
    positive,
    print_json,
)
from camvr.cli.reasoner_options import add_reasoner_options, given_reasoner_option, reasoner_from
from camvr.cli.score_options import COMPOSED_TASKS
from camvr.errors import InputError


def register(commands: Commands) -> None:
    parser = add_command(commands, "eval-composed", "Run 'like this picture, but...' search over a benchmark.")
    add = parser.add_argument
    add("--task", required=True, choices=COMPOSED_TASKS)
    add("--annotations", required=True, help="a split's file; for all of FashionIQ or GeneCIS, their folder")
    add("--images", required=True, metavar="DIR", help="the pictures, as published; for custom, the gallery")
    add("--out", required=True, help="a new folder, or that of a stopped run")
    methods = "any of osrcir, denying, two_stage, image, text, sum (default: osrcir)"
    add("--method", dest="methods", action="append", metavar="A,B", help=methods)
    add("--encoder", metavar="NAME", help="a CLIP, SigLIP or BLIP model (default: that of `camvr index`)")
    add("--reference_weight", type=float, metavar="W", help="the reference's share of a reasoned query (default: 0)")
    add("--pad_ratio", type=float, metavar="R", help="pad longer pictures to this aspect ratio, such as 1.25")
    add("--limit", type=positive, metavar="N", help="only the first queries of each file; the gallery stays whole")
    add_dtype_option(parser)
    add_format_option(parser)
    add_json_option(parser)
    add_reasoner_options(parser)  # its --feature_cache also keeps the encoder's embeddings
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    from camvr.evaluation.composed import ComposedSettings, evaluate_composed
    from camvr.evaluation.composed.settings import REASONING_METHODS
    from camvr.metrics.styles import printable
    from camvr.metrics.table import format_scores, score_notes

    given = {item.name: value for item in fields(ComposedSettings) if (value := getattr(args, item.name)) is not None}
    settings = ComposedSettings(**given)
    if not REASONING_METHODS.keys() & settings.methods and (unused := given_reasoner_option(args)):
        raise InputError(f"{unused} goes with the methods osrcir, denying and two_stage. Remove it.")
    scores = evaluate_composed(settings, partial(reasoner_from, args))
    if args.json:
        print_json(scores)
        return
    if scores["metrics"]:
        print(format_scores(scores["methods"], style=args.format))
    else:
        print("\n".join(map(printable, score_notes(scores["methods"])[1:])))
        for name in (name for own in scores["methods"].values() for name in own["submissions"]):
            print(f"Submission: {Path(args.out) / name}")
    if args.format == "terminal":
        print(f"Report: {Path(args.out) / 'report.html'}")
