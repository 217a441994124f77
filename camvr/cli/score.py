"""`camvr score`, and the options that it shares with `camvr eval`."""

import gc
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from camvr.cli.options import Commands, add_command, add_format_option, add_json_option, print_json
from camvr.errors import InputError
from camvr.files import require_new_file, write_json_lines

COMPOSED_TASKS = ("circo", "cirr", "fashioniq", "genecis", "custom")


def add_metric_options(parser: ArgumentParser) -> None:
    """For every command that computes metrics and prints a table. What is not given is None."""

    def names(text: str) -> tuple[str, ...]:
        return tuple(text.lower().replace(",", " ").split())

    parser.add_argument("--metrics", type=names, help="any of acc, ifsr, cider, spice, ccs (default: acc,ifsr)")
    parser.add_argument("--buckets", help="the turns to report together (default: 1,2-3,4+)")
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


def register(commands: Commands) -> None:
    parser = add_command(commands, "score", "Score a predictions file by turn, or a benchmark's submission file.")
    parser.add_argument("file")
    add_score_options(parser, "the file is a submission to this benchmark", COMPOSED_TASKS)
    parser.add_argument("--annotations", help="with --task: the benchmark's annotation file")
    parser.add_argument("--dense", help="with --task visdial: the dense annotations, for NDCG")
    parser.add_argument("--per-item", "--per_item", metavar="OUT.jsonl", help="write each turn's values to a new file")
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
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
    from camvr.metrics.buckets import DEFAULT_BUCKETS, parse_buckets
    from camvr.metrics.run_files import PREDICTIONS_FILE
    from camvr.metrics.scores import item_rows, measure, summarize_all

    if args.annotations or args.dense:
        raise InputError("--annotations and --dense go with --task. Add --task and the benchmark's name.")
    if args.per_item:
        require_new_file(Path(args.per_item), "--per-item")
    parse_buckets(buckets := args.buckets or DEFAULT_BUCKETS)
    rows = read_predictions(Path(args.file) / PREDICTIONS_FILE if Path(args.file).is_dir() else args.file)
    options = MetricOptions(nli_model=args.nli_model, spice_jars=args.spice_jars)
    measured = measure(rows, DEFAULT_METRICS if args.metrics is None else args.metrics, options)
    if not any(items for one in measured.values() for items in one.items.values()):
        raise InputError(f"{args.file}: no turn has 'references', so there is nothing to score. Add them.")
    if args.per_item:
        write_json_lines(Path(args.per_item), item_rows(rows, measured))
    return summarize_all(rows, measured, buckets)
