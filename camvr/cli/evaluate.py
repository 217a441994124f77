"""`camvr eval` and `camvr score`."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from camvr.cli.options import (
    Commands,
    add_command,
    add_json_option,
    add_model_options,
    add_reading_options,
    positive,
    print_json,
)


def _add_score_options(parser: ArgumentParser) -> None:
    def names(text: str) -> tuple[str, ...]:
        return tuple(text.lower().replace(",", " ").split())

    parser.add_argument("--metrics", type=names, default="acc,ifsr", help="(default: %(default)s)")
    add_json_option(parser)


def register(commands: Commands) -> None:
    parser = add_command(commands, "eval", "Answer every turn of a dialogue file, and score by turn.")
    add_model_options(parser)
    parser.add_argument("--data", required=True, help="a dialogue file, or any other shape that camvr reads")
    add_reading_options(parser, can_skip=True)
    parser.add_argument("--out", required=True, help="a new folder, or that of a stopped evaluation")
    parser.add_argument("--context", help="memory, none, swapped, window:K or full (default: as the model chats)")
    parser.add_argument("--history", choices=["gold", "self"], default="gold", help="whose answers earlier turns have")
    parser.add_argument("--batch_size", type=positive, default=16, help="in dialogues (default: %(default)s)")
    parser.add_argument("--max_new_tokens", type=positive, default=32, help="(default: %(default)s)")
    parser.add_argument("--feature_cache", help="a folder that keeps encoded images between runs")
    _add_score_options(parser)
    parser.set_defaults(run=_evaluate)

    parser = add_command(commands, "score", "Score a predictions file by turn.")
    parser.add_argument("file")
    _add_score_options(parser)
    parser.set_defaults(run=_score)


def _evaluate(args: Namespace) -> None:
    from camvr.evaluation import EvalSettings, evaluate
    from camvr.metrics.table import format_scores

    scores = evaluate(EvalSettings(**{item.name: getattr(args, item.name) for item in fields(EvalSettings)}))
    if args.json:
        print_json(scores)
    else:
        print(format_scores({scores["run"]["context"]: scores}))
        print(f"Report: {Path(args.out) / 'report.html'}")


def _score(args: Namespace) -> None:
    from camvr.data import read_predictions
    from camvr.metrics import score
    from camvr.metrics.table import format_scores

    scores = score(read_predictions(args.file), args.metrics)
    if args.json:
        print_json(scores)
    else:
        print(format_scores({"score": scores}))
