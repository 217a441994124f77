"""`camvr eval-search`."""

from argparse import Namespace
from dataclasses import fields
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
from camvr.errors import InputError


def register(commands: Commands) -> None:
    parser = add_command(commands, "eval-search", "Score search by conversation, round by round.")
    parser.add_argument("--data", required=True, help="ChatIR's or PlugIR's dialogues, or a camvr dialogue file")
    parser.add_argument("--images", metavar="DIR", help="where relative image paths start (default: beside --data)")
    parser.add_argument("--space", help="a JSON list of the pictures to search among (default: the dialogues' own)")
    parser.add_argument("--out", required=True, help="a new folder, or that of an earlier run on this data")
    parser.add_argument(
        "--method",
        dest="methods",
        action="extend",
        default=[],
        type=lambda text: text.replace(",", " ").split(),
        help="joined, joined_whole, rewritten, mean, signed, sim_agg, iws, untrained (with no --model: joined,mean)",
    )
    parser.add_argument(
        "--model", dest="models", action="extend", nargs="+", default=[], help="trained heads, or 'shipped'"
    )
    parser.add_argument("--switch", action="append", default=[], metavar="KEY=VALUE", help="such as use_recall=false")
    parser.add_argument("--encoder", help="a folder or a Hub id (default: the first model's, or SigLIP base)")
    parser.add_argument("--feature_cache", help="an index of the pictures, or a folder to keep their embeddings in")
    parser.add_argument("--k", type=positive, default=10, help="how many results count as found (default: 10)")
    parser.add_argument("--batch_size", type=positive, default=64, help="in dialogues (default: %(default)s)")
    add_dtype_option(parser)
    add_format_option(parser)
    add_json_option(parser)
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    if odd := next((word for word in args.switch if "=" not in word), None):
        raise InputError(f"--switch takes KEY=VALUE, such as use_recall=false, not '{odd}'.")
    args.models = [name for word in args.models for name in ([word] if Path(word).exists() else word.split(","))]
    args.switches = dict(word.split("=", 1) for word in args.switch)

    from camvr.evaluation.search import SearchEvalSettings, evaluate_search
    from camvr.metrics.rounds import format_rounds

    given = {item.name: getattr(args, item.name) for item in fields(SearchEvalSettings)}
    results = evaluate_search(SearchEvalSettings(**given))
    print_json(results) if args.json else print(format_rounds(results, args.format))
