"""The commands that run a model over data: `camvr eval`, `eval-search`, `eval-composed` and `sweep`."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from camvr.cli.options import (
    READING,
    add_dtype_option,
    add_flags,
    add_format_option,
    add_json_option,
    add_model_options,
    given,
    positive,
    print_json,
)
from camvr.cli.score import COMPOSED_TASKS, add_score_options, print_scores
from camvr.cli.search import add_reasoner_options, given_reasoner_option, reasoner_from
from camvr.plumbing.errors import InputError
from camvr.plumbing.tables import printable


def evaluate(parser: ArgumentParser) -> None:
    """Answer every turn of a dialogue file, and score by turn."""
    from camvr.evaluation import EvalSettings

    add_model_options(parser, "a checkpoint, or any transformers image-text model")
    add_flags(
        parser,
        EvalSettings,
        stock="use the model's own processor, not camvr's prompt",
        endpoint="URL: an OpenAI-compatible server, on which --model is a name",
        data="a dialogue file, or any other shape that camvr reads",
        **READING,
        out="a new folder, or that of a stopped evaluation",
        context="memory, swapped, none, window:K, full, retrieval or oracle (default: as the model chats)",
        recall_tokens="the memory's or retrieval's budget (default: the model's, or 512)",
        text_encoder="retrieval's sentence encoder, as a folder or a Hub id",
        tokenizer="with --endpoint, the model's tokenizer, to count tokens and not estimate",
        history="whose answers earlier turns have",
        turns="dependent answers only probes and turns with depends_on (default: that if the file has probes)",
        batch_size="turns that are answered at once",
        max_new_tokens="",
        feature_cache="DIR: keeps encoded images between runs",
    )
    parser.add_argument("--local_rank", help=SUPPRESS)  # DeepSpeed's launcher adds it
    add_score_options(parser, "add a benchmark's official scores, and write its submission file")
    parser.set_defaults(run=_evaluate)


def _evaluate(args: Namespace) -> None:
    from camvr.evaluation import EvalSettings, evaluate

    scores = evaluate(EvalSettings(**given(args, EvalSettings)))
    if "metrics" in scores:
        print_scores(args, scores["run"]["context"], scores)
        if not args.json and args.format == "terminal":
            print(f"Report: {Path(args.out) / 'report.html'}")


def eval_search(parser: ArgumentParser) -> None:
    """Score search by conversation, round by round."""
    from camvr.evaluation.search.settings import METHODS, SearchEvalSettings

    add_flags(
        parser,
        SearchEvalSettings,
        data="ChatIR's or PlugIR's dialogues, or a camvr dialogue file",
        images=READING["images"],
        space="FILE: a JSON list of the pictures to search among (default: the dialogues' own)",
        out="a new folder, or that of an earlier run on this data",
        encoder="a folder or a Hub id (default: the first model's, or SigLIP base)",
        feature_cache="DIR: an index of the pictures, or a folder to keep their embeddings in",
        k="how many results count as found",
        batch_size="in dialogues",
    )
    add, methods = parser.add_argument, f"{', '.join(METHODS)} (with no --model: joined,mean)"
    add("--method", dest="methods", action="extend", type=lambda text: text.replace(",", " ").split(), help=methods)
    add("--model", dest="models", action="extend", nargs="+", default=[], help="trained heads, or 'shipped'")
    add("--switch", action="append", default=[], metavar="KEY=VALUE", help="such as use_recall=false")
    add_dtype_option(parser)
    add_format_option(parser)
    add_json_option(parser)
    parser.set_defaults(run=_eval_search)


def _eval_search(args: Namespace) -> None:
    if odd := next((word for word in args.switch if "=" not in word), None):
        raise InputError(f"--switch takes KEY=VALUE, such as use_recall=false, not '{odd}'.")
    args.models = [name for word in args.models for name in ([word] if Path(word).exists() else word.split(","))]
    args.switches = dict(word.split("=", 1) for word in args.switch)

    from camvr.evaluation.search.run import evaluate_search
    from camvr.evaluation.search.settings import SearchEvalSettings
    from camvr.metrics.rounds import format_rounds

    results = evaluate_search(SearchEvalSettings(**given(args, SearchEvalSettings)))
    print_json(results) if args.json else print(format_rounds(results, args.format))


def eval_composed(parser: ArgumentParser) -> None:
    """Run 'like this picture, but...' search over a benchmark."""
    from camvr.evaluation.composed import ComposedSettings

    parser.add_argument("--task", required=True, choices=COMPOSED_TASKS)
    methods = "any of osrcir, denying, two_stage, image, text, sum (default: osrcir)"
    parser.add_argument("--method", dest="methods", action="append", metavar="A,B", help=methods)
    add_flags(
        parser,
        ComposedSettings,
        annotations="a split's file; for all of FashionIQ or GeneCIS, their folder",
        images="DIR: the pictures, as published; for custom, the gallery",
        out="a new folder, or that of a stopped run",
        encoder="NAME: a CLIP, SigLIP or BLIP model",
        reference_weight="W: the reference's share of a reasoned query",
        pad_ratio="R: pad longer pictures to this aspect ratio, such as 1.25",
        limit="N: only the first queries of each file; the gallery stays whole",
    )
    add_dtype_option(parser)
    add_format_option(parser)
    add_json_option(parser)
    add_reasoner_options(parser)  # its --feature_cache also keeps the encoder's embeddings
    parser.set_defaults(run=_eval_composed)


def _eval_composed(args: Namespace) -> None:
    from camvr.evaluation.composed import ComposedSettings, evaluate_composed
    from camvr.evaluation.composed.settings import REASONING_METHODS
    from camvr.metrics.table import format_scores, score_notes

    settings = ComposedSettings(**given(args, ComposedSettings))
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


def sweep(parser: ArgumentParser) -> None:
    """Train and score the rows of an experiment, and write its table."""
    parser.add_argument("--config", required=True, help="a sweep file, such as recipes/sweeps/ablation.yaml")
    parser.add_argument("--data", default=".", metavar="DIR", help="where the sweep's data paths start (default: here)")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder, or one to resume and share runs in")
    parser.add_argument("--num_gpus", type=positive, default=1, help="processes for each step (default: 1)")
    parser.add_argument("--smoke", action="store_true", help="try every step on tiny models and stand-in data")
    parser.add_argument("--dry_run", "--dry-run", action="store_true", help="check everything, and list the steps")
    reuse = "for steps that another camvr made: keep them all, or keep the trainings and score again"
    parser.add_argument("--other_version", choices=("keep", "rescore"), help=reuse)
    add_format_option(parser)
    add_json_option(parser)
    parser.set_defaults(run=_sweep)


def format_steps(steps: Sequence[Mapping[str, Any]]) -> str:
    lines = []
    for step in steps:
        lines += [f"{step['state']:<8} {step['title']}", f"{'':<8} {step['folder']}"]
        if estimate := step["estimate"]:
            needs = f"about {estimate['gpu_memory_gb']:.0f} GB on each GPU, up to {estimate['disk_gb']:.0f} GB of disk"
            lines.append(f"{'':<8} {estimate['steps']:,} optimizer steps, {needs}")
    done = sum(step["state"] == "done" for step in steps)
    return "\n".join([*lines, f"{done} of {len(steps)} steps are done. The checks passed, and nothing was written."])


def _sweep(args: Namespace) -> None:
    from camvr.experiments import Sweep, check_sweep, format_results, run_sweep

    sweep = Sweep.load(args.config)
    options = {"gpus": args.num_gpus, "smoke": args.smoke, "other_version": args.other_version}
    if args.dry_run:
        steps = check_sweep(sweep, args.data, args.out, **options)
        print_json(steps) if args.json else print(format_steps(steps))
    else:
        results = run_sweep(sweep, args.data, args.out, **options)
        print_json(results) if args.json else print(format_results(results, args.format))


def sweep_step(parser: ArgumentParser) -> None:  # what a sweep's child processes run
    parser.add_argument("folder", type=Path)
    parser.set_defaults(run=_sweep_step)


def _sweep_step(args: Namespace) -> None:
    from camvr.experiments.steps import perform

    perform(args.folder)
