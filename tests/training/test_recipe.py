from pathlib import Path

import pytest

from camvr import InputError
from camvr.cli.train import parse_overrides
from camvr.demo import DemoSettings
from camvr.training import Recipe
from tests.helpers import ROOT

BASE = "backbone: b\ntrain_data: d.jsonl\noutput_dir: 2024\n"


def load(tmp_path, text, *flags):
    (tmp_path / "r.yaml").write_text(text)
    return Recipe.load(tmp_path / "r.yaml", parse_overrides(flags))


def test_values_get_their_fields_type_from_yaml_and_from_flags(tmp_path):
    text = (
        BASE
        + "learning_rate: 1e-5\nsave_strategy: no\nuse_focus: no\nmax_steps: 5.0\nlora_alpha: 4.0\nreport_to: none\n"
    )
    flags = "--max_steps 7 --focus-grid=28 --history_window none --use_cpu --lora_rank 4 --weight_decay 1e-2"
    recipe = load(tmp_path, text, *flags.split())
    arguments = recipe.training_arguments()
    assert (recipe.output_dir, recipe.lora_rank, repr(recipe.lora_alpha)) == ("2024", 4, "4")
    assert (recipe.model.use_focus, recipe.model.focus_grid, recipe.model.history_window) == (False, 28, None)
    assert (arguments.learning_rate, arguments.weight_decay, arguments.max_steps) == (1e-5, 0.01, 7)
    assert arguments.save_strategy == "no" and arguments.use_cpu is True and arguments.report_to == []


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (BASE + "learning_rat: 1\n", "", "r.yaml: unknown key 'learning_rat'. Did you mean 'learning_rate'"),
        (BASE, "--memory_slot 3", "command line: unknown key 'memory_slot'"),
        (BASE, "--max_steps many", "max_steps must be a whole number, not 'many'"),
        (BASE, "--max_steps 0", "no training steps"),
        (BASE, "--lr_scheduler_type wavy", "wavy"),
        (BASE, "--lr_scheduler_type cosine_with_min_lr", "min_lr"),
        (BASE, "--report_to wandbb", "wandbb"),
        (BASE, "--optim galore_adamw", "cannot be used"),
        (BASE, "stray", "'stray' follows no flag"),
        (BASE + "max_steps: 1\nmax_steps: 2\n", "", "r.yaml:5: the key 'max_steps' appears twice"),
        (BASE + "a: [1\n", "", r"r.yaml:\d: is not valid YAML"),
        (BASE + "deepspeed: zero3.json\n", "", "deepspeed is not supported"),
        (BASE + "use_memory: false\nuse_focus: false\n", "", "nothing to train"),
        ("backbone: b\n", "", "train_data is not set"),
        ("", "", "lines of `key: value`"),
    ],
)
def test_mistakes_are_named(tmp_path, text, flags, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text, *flags.split()).training_arguments()


@pytest.mark.parametrize("path", sorted((ROOT / "recipes" / "configs").glob("*.yaml")), ids=lambda path: path.name)
def test_shipped_recipes_are_valid(path):
    assert Recipe.load(path, {"train_data": "d.jsonl"}).training_arguments().learning_rate > 0


def test_the_mtif_recipe_is_the_demos():
    demo = DemoSettings().recipe(Path("runs/demo"))
    paths = {key: getattr(demo, key) for key in ("train_data", "output_dir", "feature_cache")}
    assert Recipe.load(ROOT / "recipes" / "configs" / "smolvlm_256m_mtif.yaml", paths) == demo
