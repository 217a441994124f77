"""`camvr compare`."""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from camvr.cli.options import Commands, add_command, print_json
from camvr.cli.score_options import add_metric_options
from camvr.files import require_new_file

logger = logging.getLogger(__name__)


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", metavar="RUN", help="an evaluation's folder or a predictions file, or NAME=PATH to name it"
    )
    parser.add_argument(
        "--images", metavar="DIR", type=user_path, help="where the pictures are, if they have moved since the run"
    )


def user_path(text: str) -> Path:
    return Path(text).expanduser()


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "compare",
        "Put runs side by side, with paired differences from the first.",
        epilog="Where runs are folders, --metrics defaults to all that they have, and --buckets to the first one's.",
    )
    add_run_options(parser)
    parser.add_argument("--out", metavar="REPORT.html", type=user_path, help="also write a report, to a new file")
    add_metric_options(parser)
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    from camvr.metrics import MetricOptions
    from camvr.metrics.comparison import compare
    from camvr.metrics.runs import open_runs
    from camvr.metrics.styles import printable
    from camvr.metrics.table import format_scores
    from camvr.reports import write_page

    if args.out:
        require_new_file(args.out)
    runs, options = open_runs(args.runs), MetricOptions(nli_model=args.nli_model, spice_jars=args.spice_jars)
    comparison = compare(runs, args.metrics, buckets=args.buckets, options=options)
    if args.out:
        title = "camvr comparison" if len(runs) > 1 else "camvr evaluation"
        write_page(args.out, title, runs, comparison, images=args.images)
    if args.json:
        print_json(comparison)
    else:
        section = f"by_{args.by}" if args.by else "metrics"
        print(
            format_scores(comparison["runs"], section=section, style=args.format, differences=comparison["differences"])
        )
    for warning in comparison["warnings"]:
        logger.warning("Warning: %s", printable(warning))
    if args.out:
        logger.info("Report: %s", args.out)
