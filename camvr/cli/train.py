"""The commands that make a model: `camvr train`, `train-search`, `export`, `recipes` and `demo`."""

import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from camvr.cli.options import add_dtype_option, add_json_option, add_model_options, positive, print_json
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import require_unused, shipped_recipes, staged

if TYPE_CHECKING:
    from camvr.training.dry_run import Plan


def train(parser: ArgumentParser) -> None:
    """Fine-tune a backbone with CAMVR."""
    parser.usage = "camvr train [--config RECIPE.yaml] [--init_from CHECKPOINT] [--dry_run] [--key value]..."
    parser.epilog = (
        "Any key of the recipe, of CamvrConfig or of transformers' TrainingArguments can be given as a flag, "
        "such as --train_data mine.jsonl --output_dir runs/mine --max_steps 10. Repeat the command to resume a run."
    )
    parser.add_argument("--config", help="a YAML recipe, such as recipes/configs/smolvlm_256m.yaml")
    parser.add_argument(
        "--init_from",
        "--init-from",
        metavar="CHECKPOINT",
        help="go on from a finished checkpoint, a folder or a Hub id, with its modules, LoRA and settings",
    )
    parser.add_argument(
        "--dry_run", "--dry-run", action="store_true", help="check everything and estimate the run, with no weights"
    )
    parser.add_argument("--num_gpus", type=positive, help="with --dry_run: how many the run will have")
    parser.add_argument("--show", metavar="ID", help="with --dry_run: the dialogue to render (default: the first)")
    add_json_option(parser)
    parser.set_defaults(run=_train)


def parse_overrides(words: Sequence[str]) -> dict[str, str]:
    """`--key value`, `--key=value`, or `--key` alone for true."""
    overrides, key = {}, None
    for word in words:
        if word.startswith("--"):
            name, has_value, value = word[2:].partition("=")
            name = name.replace("-", "_")
            overrides[name], key = (value, None) if has_value else ("true", name)
        elif key:
            overrides[key], key = word, None
        else:
            raise InputError(f"'{word}' follows no flag. Write settings as --key value.")
    return overrides


def format_plan(plan: "Plan") -> str:
    lines = [f"Dialogue '{plan.sample_id}', as the decoder gets it:"]
    for number, turn in enumerate(plan.sample, start=1):
        taught = filter(None, [" | ".join(turn.supervised), "the focus, by its boxes" * turn.teaches_focus])
        supervised = "; and ".join(taught) or "nothing; the turn is only written to memory"
        lines += [f"  {number:>2}. {turn.prompt!r}", f"      supervised: {supervised}"]
    lines += ["", f"Backbone: {plan.backbone}; {plan.parameters:,} parameters with what camvr adds"]
    lines.append("Trained:  " + "; ".join(f"{group} {count:,}" for group, count in plan.trained.items()))
    for data in plan.data:
        lines.append(
            f"Data:     {data['path']}: {data['dialogues']:,} dialogues in {data['samples']:,} samples "
            f"({data['cropped']:,} cropped at random); {data['per_epoch']:,} drawn in each epoch"
        )
    uses = ", ".join(f"{use} {amount:.1f}" for use, amount in plan.memory_gb.items())
    return "\n".join(
        [
            *lines,
            f"Launch:   {plan.gpus} GPU{'s' * (plan.gpus > 1)} (set with --num_gpus), {plan.strategy}",
            f"Steps:    {plan.steps:,}, of {plan.global_batch} samples each (accumulation {plan.accumulation})",
            f"Memory:   about {sum(plan.memory_gb.values()):.0f} GB on each GPU: {uses}",
            f"          An estimate for AdamW and the largest batch, {plan.largest_batch_tokens:,} tokens.",
            *([f"          And {plan.offloaded_gb:.0f} GB of CPU memory for offloading."] * (plan.offloaded_gb > 0)),
            f"Disk:     about {plan.checkpoint_gb:.1f} GB for a checkpoint, and up to {plan.disk_gb:.1f} GB in all",
            *(f"Warning:  {warning}" for warning in plan.warnings),
            "The recipe, the data and the labels passed. No weights were loaded, and nothing was written.",
        ]
    )


def _train(args: Namespace) -> None:
    if (args.num_gpus or args.show) and not args.dry_run:
        raise InputError("--num_gpus and --show go with --dry_run. To train on 8 GPUs: deepspeed --num_gpus 8 ...")
    if not (args.config or args.init_from):
        raise InputError("Name a recipe with --config, or a checkpoint to go on from with --init_from.")

    from camvr.plumbing import processes
    from camvr.training import Recipe, dry_run, train

    flags = parse_overrides(args.overrides) | ({"init_from": args.init_from} if args.init_from else {})
    recipe = Recipe.load(args.config, flags) if args.config else Recipe.from_values(flags, "The command line")
    if args.dry_run:
        if processes.rank() == 0:
            gpus = args.num_gpus or processes.count()
            processes.leave_launcher()
            plan = dry_run(recipe, gpus, args.show)
            print_json(asdict(plan)) if args.json else print(format_plan(plan))
        return
    train(recipe)
    if processes.rank() == 0:
        print_json({"out": recipe.output_dir}) if args.json else print(f"Saved the model to {recipe.output_dir}")


def train_search(parser: ArgumentParser) -> None:
    """Train a MAQIU head, for search by conversation."""
    parser.usage = "camvr train-search --config RECIPE.yaml [--key value]..."
    parser.epilog = (
        "Any key of the recipe, of MaqiuConfig or of transformers' TrainingArguments can be given as a flag, "
        "such as --train_data mine.json --output_dir runs/mine --use_recall false. Repeat the command to resume."
    )
    parser.add_argument("--config", required=True, help="a YAML recipe, such as recipes/search/siglip_cpu.yaml")
    add_json_option(parser)
    parser.set_defaults(run=_train_search)


def _train_search(args: Namespace) -> None:
    from camvr.plumbing import processes
    from camvr.training.search import SearchRecipe, train_search

    recipe = SearchRecipe.load(args.config, parse_overrides(args.overrides))
    train_search(recipe)
    if processes.rank() == 0:
        print_json({"out": recipe.output_dir}) if args.json else print(f"Saved the head to {recipe.output_dir}")


def export(parser: ArgumentParser) -> None:
    """Merge LoRA, and write a checkpoint and its backbone as one folder."""
    add_model_options(parser, "a checkpoint")
    parser.add_argument("--out", required=True, help="a new folder")
    add_json_option(parser)
    parser.set_defaults(run=_export)


def _export(args: Namespace) -> None:
    from camvr.dialogue.export import export

    with redirect_stdout(sys.stderr):  # saving imports DeepSpeed, if it is installed, which prints as it starts
        difference = export(args.model, args.out, backbone=args.backbone, dtype=args.dtype)
    if args.json:
        print_json({"out": args.out, "max_logit_difference": difference})
    else:
        print(f"Wrote {args.out}. On a probe dialogue, its logits are within {difference:.1e} of the checkpoint's.")


def recipes(parser: ArgumentParser) -> None:
    """Copy out the recipes, launch scripts and adapter that camvr comes with."""
    parser.add_argument("--out", default="recipes", help="a new folder (default: %(default)s, as the docs assume)")
    parser.set_defaults(run=_recipes)


def _recipes(args: Namespace) -> None:
    out = Path(args.out).expanduser()
    require_unused(out, "--out")
    with staged(out) as scratch:
        shutil.copytree(shipped_recipes(), scratch, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    print(f"Copied the recipes to {out}")


def demo(parser: ArgumentParser) -> None:
    """Build data, train a model, and show what its memory does."""
    parser.add_argument("--out", default="runs/demo", help="a new folder, or that of a stopped demo (%(default)s)")
    parser.add_argument("--quick", action="store_true", help="the same path in two minutes; too short to learn")
    parser.add_argument("--seed", type=int, default=0, help="for both the data and the training (default: 0)")
    parser.add_argument("--backbone", help="(default: HuggingFaceTB/SmolVLM-256M-Instruct)")
    add_dtype_option(parser)
    add_json_option(parser)
    parser.set_defaults(run=_demo)


def _demo(args: Namespace) -> None:
    from camvr.demo import QUICK, DemoSettings, run_demo, verdict
    from camvr.metrics.table import format_scores

    size = QUICK if args.quick else DemoSettings()
    out = Path(args.out)
    scores = run_demo(out, replace(size, seed=args.seed, dtype=args.dtype, backbone=args.backbone or size.backbone))
    if args.json:
        print_json(scores)
        return
    print(f"\n{format_scores(scores)}\n\n{verdict(scores)}")
    if args.quick:
        print("--quick only checks that every stage runs: it trains too little to learn.")
    print(f"\nReport: {out / 'report.html'}")
    print(f"Talk to it: camvr chat --model {out / 'model'} --image {out / 'data/images/test-000000.png'}")
