"""`camvr train-search`."""

from argparse import Namespace

from camvr.cli.options import Commands, add_command, add_json_option, print_json
from camvr.cli.train import parse_overrides


def register(commands: Commands) -> None:
    parser = add_command(
        commands,
        "train-search",
        "Train a MAQIU head, for search by conversation.",
        usage="camvr train-search --config RECIPE.yaml [--key value]...",
        epilog="Any key of the recipe, of MaqiuConfig or of transformers' TrainingArguments can be given as a flag, "
        "such as --train_data mine.json --output_dir runs/mine --use_recall false. Repeat the command to resume.",
    )
    parser.add_argument("--config", required=True, help="a YAML recipe, such as recipes/search/siglip_cpu.yaml")
    add_json_option(parser)
    parser.set_defaults(run=_run)


def _run(args: Namespace) -> None:
    from camvr import processes
    from camvr.training.search import SearchRecipe, train_search

    recipe = SearchRecipe.load(args.config, parse_overrides(args.overrides))
    train_search(recipe)
    if processes.rank() == 0:
        print_json({"out": recipe.output_dir}) if args.json else print(f"Saved the head to {recipe.output_dir}")
