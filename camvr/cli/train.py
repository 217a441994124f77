"""`camvr train`."""

from argparse import Namespace
from collections.abc import Sequence

from camvr.cli.options import Commands, add_command
from camvr.errors import InputError


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "train",
        "Fine-tune a backbone with CAMVR.",
        usage="camvr train --config RECIPE.yaml [--key value]...",
        epilog="Any key of the recipe, of CamvrConfig or of transformers' TrainingArguments can be given as a flag, "
        "such as --train_data mine.jsonl --output_dir runs/mine --max_steps 10. Repeat the command to resume a run.",
    )
    parser.add_argument("--config", required=True, help="a YAML recipe, such as recipes/configs/smolvlm_256m.yaml")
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


def _run(args: Namespace) -> None:
    from camvr.training import Recipe, train

    recipe = Recipe.load(args.config, parse_overrides(args.overrides))
    train(recipe)
    print(f"Saved the model to {recipe.output_dir}")
