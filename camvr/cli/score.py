"""The commands that need no model, only its answers: `camvr score`, `compare`, `ratings` and `fetch`."""

import gc
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from camvr.cli.options import add_commands, add_format_option, add_json_option, positive, print_json, user_path
from camvr.plumbing.errors import InputError, did_you_mean
from camvr.plumbing.files import require_new_file, write_json_lines
from camvr.plumbing.tables import printable

COMPOSED_TASKS = ("circo", "cirr", "fashioniq", "genecis", "custom")

_METRICS = ("spice", "ccs")  # that need files

logger = logging.getLogger(__name__)


def add_metric_options(parser: ArgumentParser) -> None:
    """For every command that computes metrics and prints a table. What is not given is None."""
    from camvr.metrics.scores import DEFAULT_BUCKETS, DEFAULT_METRICS, METRICS

    def names(text: str) -> tuple[str, ...]:
        return tuple(text.lower().replace(",", " ").split())

    metrics = f"any of {', '.join(METRICS)} (default: {','.join(DEFAULT_METRICS)})"
    parser.add_argument("--metrics", type=names, help=metrics)
    parser.add_argument("--buckets", help=f"the turns to report together (default: {DEFAULT_BUCKETS})")
    parser.add_argument("--by", choices=["kind", "distance", "turn"], help="print this breakdown, not the buckets")
    parser.add_argument("--nli_model", help="for CCS: another NLI model, as a folder or a Hub id")
    parser.add_argument("--spice_jars", metavar="DIR", help="for SPICE: run the original, from this folder")
    add_format_option(parser)
    add_json_option(parser)


def add_score_options(parser: ArgumentParser, task_help: str, more_tasks: Sequence[str] = ()) -> None:
    parser.add_argument("--task", choices=["aokvqa", "visdial", *more_tasks], help=task_help)
    add_metric_options(parser)


def print_scores(args: Namespace, title: str, scores: dict[str, Any]) -> None:
    from camvr.metrics.table import format_scores

    if args.json:
        print_json(scores)
    else:
        print(format_scores({title: scores}, section=f"by_{args.by}" if args.by else "metrics", style=args.format))


def score(parser: ArgumentParser) -> None:
    """Score a predictions file by turn, or a benchmark's submission file."""
    parser.add_argument("file")
    add_score_options(parser, "the file is a submission to this benchmark", COMPOSED_TASKS)
    parser.add_argument("--annotations", help="with --task: the benchmark's annotation file")
    parser.add_argument("--dense", help="with --task visdial: the dense annotations, for NDCG")
    parser.add_argument("--per-item", "--per_item", metavar="OUT.jsonl", help="write each turn's values to a new file")
    parser.set_defaults(run=_score)


def _score(args: Namespace) -> None:
    usual = gc.get_threshold()
    gc.set_threshold(100_000)  # rows make no cycles, and looking for some takes a fifth of the time
    try:
        scores = _score_submission(args) if args.task else _score_predictions(args)
    finally:
        gc.set_threshold(*usual)
    print_scores(args, "score", scores)


def _score_submission(args: Namespace) -> dict[str, Any]:
    from camvr.metrics.scores import FORMAT_VERSION
    from camvr.metrics.tasks import TASKS
    from camvr.metrics.tasks.composed import score_composed

    if not args.annotations:
        raise InputError(f"--task {args.task} needs --annotations, the benchmark's file with the right answers.")
    if flag := next((key for key in ("metrics", "buckets", "by", "per_item") if getattr(args, key)), None):
        raise InputError(
            f"--{flag.replace('_', '-')} is for a predictions file, and --task scores a submission. Remove one."
        )
    if args.task not in COMPOSED_TASKS:
        scores = TASKS[args.task].score_file(Path(args.file), Path(args.annotations), args.dense and Path(args.dense))
    elif args.dense:
        raise InputError("--dense goes with --task visdial. Remove it.")
    else:
        scores = score_composed(args.task, Path(args.file), Path(args.annotations))
    return {"format_version": FORMAT_VERSION, **scores}


def _score_predictions(args: Namespace) -> dict[str, Any]:
    from camvr.data import read_predictions
    from camvr.metrics import DEFAULT_METRICS, MetricOptions
    from camvr.metrics.runs import PREDICTIONS_FILE
    from camvr.metrics.scores import DEFAULT_BUCKETS, item_rows, measure, parse_buckets, summarize_all

    if args.annotations or args.dense:
        raise InputError("--annotations and --dense go with --task. Add --task and the benchmark's name.")
    if args.per_item:
        require_new_file(Path(args.per_item), "--per-item")
    parse_buckets(buckets := args.buckets or DEFAULT_BUCKETS)
    rows = read_predictions(Path(args.file) / PREDICTIONS_FILE if Path(args.file).is_dir() else args.file)
    options = MetricOptions(nli_model=args.nli_model, spice_jars=args.spice_jars)
    measured = measure(rows, DEFAULT_METRICS if args.metrics is None else args.metrics, options)
    has_values = any(items for one in measured.values() for items in one.items.values())
    if not has_values and not any(row.references for row in rows):
        raise InputError(f"{args.file}: no turn has 'references', so there is nothing to score. Add them.")
    if args.per_item:
        write_json_lines(Path(args.per_item), item_rows(rows, measured))
    return summarize_all(rows, measured, buckets)


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", metavar="RUN", help="an evaluation's folder or a predictions file, or NAME=PATH to name it"
    )
    parser.add_argument(
        "--images", metavar="DIR", type=user_path, help="where the pictures are, if they have moved since the run"
    )


def compare(parser: ArgumentParser) -> None:
    """Put runs side by side, with paired differences from the first."""
    parser.epilog = "For folders, --metrics defaults to all that they have, and --buckets to the first one's."
    add_run_options(parser)
    parser.add_argument("--out", metavar="REPORT.html", type=user_path, help="also write a report, to a new file")
    add_metric_options(parser)
    parser.set_defaults(run=_compare)


def _compare(args: Namespace) -> None:
    from camvr.metrics import MetricOptions
    from camvr.metrics.comparison import compare
    from camvr.metrics.runs import open_runs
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


def ratings(parser: ArgumentParser) -> None:
    """Have people rate several runs' answers, blind."""
    add_commands(parser, {"sample": sample, "merge": merge}, metavar="ACTION")


def sample(parser: ArgumentParser) -> None:
    """Write a page for raters, with the systems hidden, and its key."""
    add_run_options(parser)
    parser.add_argument("--out", metavar="PAGE.html", type=user_path, required=True, help="a new file, for raters")
    parser.add_argument("--key", metavar="KEY.json", type=user_path, required=True, help="a new file, not for raters")
    parser.add_argument("--dialogues", type=positive, default=100, help="how many, at most (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="(default: %(default)s)")
    parser.set_defaults(run=_sample)


def _sample(args: Namespace) -> None:
    from camvr.metrics.runs import open_runs
    from camvr.ratings import write_study

    runs = open_runs(args.runs)
    key = write_study(runs, args.out, args.key, count=args.dialogues, seed=args.seed, images=args.images)
    print(f"{len(key.dialogues):,} dialogues, with {len(key.responses()):,} answers for each rater.")
    print(f"Send raters this page, and nothing else: {args.out}")
    print(f"Then: camvr ratings merge FILE... --key {args.key}")


def merge(parser: ArgumentParser) -> None:
    """Merge raters' files into means, intervals and agreement."""
    parser.add_argument("files", nargs="+", metavar="FILE", type=user_path, help="one from each rater")
    parser.add_argument("--key", metavar="KEY.json", type=user_path, required=True, help="the study's key")
    add_format_option(parser)
    add_json_option(parser)
    parser.set_defaults(run=_merge)


def _merge(args: Namespace) -> None:
    from camvr.ratings import merge_ratings
    from camvr.ratings.merge import format_ratings

    merged = merge_ratings(args.key, args.files)
    if args.json:
        print_json(merged)
    else:
        print(format_ratings(merged, args.format))


def fetch(parser: ArgumentParser) -> None:
    """Find or download the parser, WordNet and NLI model of SPICE and CCS."""
    parser.add_argument("metrics", nargs="*", metavar="METRIC", help="spice, ccs or both (default: both)")
    add_json_option(parser)
    parser.set_defaults(run=_fetch)


def _fetch(args: Namespace) -> None:
    for name in args.metrics:
        if name not in _METRICS:
            raise InputError(f"Only spice and ccs need files, not '{name}'.{did_you_mean(name, _METRICS)}")
    found, failures = {}, []
    for name in dict.fromkeys(args.metrics or _METRICS):
        try:
            found[name] = str(import_module(f"camvr.metrics.{name}").fetch())
        except InputError as error:  # one host that is down need not cost the other metric its files
            failures.append(str(error))
        else:
            if not args.json:
                print(f"{name} is ready: {found[name]}")
    if failures:
        raise InputError(" ".join(failures))
    if args.json:
        print_json(found)
