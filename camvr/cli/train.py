"""`camvr train`."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from camvr.cli.options import Commands, add_command, add_json_option, positive, print_json
from camvr.errors import InputError

if TYPE_CHECKING:
    from camvr.training.dry_run import Plan


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "train",
        "Fine-tune a backbone with CAMVR.",
        usage="camvr train [--config RECIPE.yaml] [--init_from CHECKPOINT] [--dry_run] [--key value]...",
        epilog="Any key of the recipe, of CamvrConfig or of transformers' TrainingArguments can be given as a flag, "
        "such as --train_data mine.jsonl --output_dir runs/mine --max_steps 10. Repeat the command to resume a run.",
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
    parser.set_defaults(run=_run)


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


def _run(args: Namespace) -> None:
    if (args.num_gpus or args.show) and not args.dry_run:
        raise InputError("--num_gpus and --show go with --dry_run. To train on 8 GPUs: deepspeed --num_gpus 8 ...")
    if not (args.config or args.init_from):
        raise InputError("Name a recipe with --config, or a checkpoint to go on from with --init_from.")

    from camvr import processes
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
