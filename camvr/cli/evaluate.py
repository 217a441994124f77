"""`camvr eval`."""

from argparse import SUPPRESS, Namespace
from dataclasses import fields
from pathlib import Path

from camvr.cli.options import Commands, add_command, add_model_options, add_reading_options, positive
from camvr.cli.score_options import add_score_options, print_scores


def register(commands: Commands) -> None:
    parser = add_command(commands, "eval", "Answer every turn of a dialogue file, and score by turn.")
    add_model_options(parser, "a checkpoint, or any transformers image-text model")
    parser.add_argument("--stock", action="store_true", help="use the model's own processor, not camvr's prompt")
    parser.add_argument("--endpoint", metavar="URL", help="an OpenAI-compatible server, on which --model is a name")
    parser.add_argument("--data", required=True, help="a dialogue file, or any other shape that camvr reads")
    add_reading_options(parser, can_skip=True)
    parser.add_argument("--out", required=True, help="a new folder, or that of a stopped evaluation")
    parser.add_argument(
        "--context", help="memory, swapped, none, window:K, full, retrieval or oracle (default: as the model chats)"
    )
    parser.add_argument(
        "--recall_tokens", type=positive, help="the memory's or retrieval's budget (default: the model's, or 512)"
    )
    parser.add_argument("--text_encoder", help="retrieval's sentence encoder, as a folder or a Hub id")
    parser.add_argument("--tokenizer", help="with --endpoint: the model's tokenizer, to count tokens and not estimate")
    parser.add_argument("--history", choices=["gold", "self"], default="gold", help="whose answers earlier turns have")
    parser.add_argument(
        "--turns",
        choices=["all", "dependent"],
        help="dependent: answer only probes and turns with depends_on (default: that if the file has probes)",
    )
    parser.add_argument("--batch_size", type=positive, default=16, help="in dialogues (default: %(default)s)")
    parser.add_argument("--max_new_tokens", type=positive, default=32, help="(default: %(default)s)")
    parser.add_argument("--feature_cache", help="a folder that keeps encoded images between runs")
    parser.add_argument("--local_rank", help=SUPPRESS)  # DeepSpeed's launcher adds it
    add_score_options(parser, "add a benchmark's official scores, and write its submission file")
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    from camvr.evaluation import EvalSettings, evaluate

    given = {item.name: value for item in fields(EvalSettings) if (value := getattr(args, item.name)) is not None}
    scores = evaluate(EvalSettings(**given))
    if "metrics" in scores:
        print_scores(args, scores["run"]["context"], scores)
        if not args.json and args.format == "terminal":
            print(f"Report: {Path(args.out) / 'report.html'}")
