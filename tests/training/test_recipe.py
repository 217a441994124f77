import json
from pathlib import Path

import pytest

from camvr import InputError
from camvr.cli.train import parse_overrides
from camvr.demo import DemoSettings
from camvr.training import Recipe
from camvr.training.launch import resolve_values, training_arguments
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
    arguments = training_arguments(recipe)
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
        (BASE + "deepspeed: zero9.json\n", "", "zero9.json: cannot be read"),
        (BASE, "--fsdp full_shard", "fsdp is not supported"),
        (BASE, "--unfreeze projecter", "Did you mean 'projector'"),
        (BASE, "--unfreeze all --lora_rank 8", "Choose one way"),
        (BASE, "--eval_strategy epoch", "needs val_data"),
        (BASE, "--val_data v.jsonl --metric_for_best_model bleu", "loss or exact_match"),
        (BASE, "--global_batch_size 12", "global_batch_size, 12, must be"),
        (BASE, "--global_batch_size 16 --gradient_accumulation_steps 4", "global_batch_size, 16, must be"),
        (BASE, "--bptt_turns 1", "at least 2"),
        (BASE + "use_memory: false\nuse_focus: false\n", "", "nothing to train"),
        ("backbone: b\n", "", "train_data is not set"),
        ("", "", "lines of `key: value`"),
    ],
)
def test_mistakes_are_named(tmp_path, text, flags, message):
    with pytest.raises(InputError, match=message):
        training_arguments(load(tmp_path, text, *flags.split()))


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ("[]", "every item has a path"),
        ("[{weight: 1}]", "every item has a path"),
        ("[a, {path: b, weight: 2}]", "every item a weight, or none"),
        ("[{path: a, weight: 0}]", "item 1: weight must be above 0"),
        ("[a, {path: b, wieght: 1}]", "item 2: unknown key 'wieght'. Did you mean 'weight'"),
    ],
)
def test_mistakes_in_a_mixture_are_named_in_a_file_and_in_a_flag(tmp_path, items, message):
    for text, flags in [(BASE.replace("d.jsonl", items), ()), (BASE, ("--train_data", items))]:
        with pytest.raises(InputError, match=message):
            load(tmp_path, text, *flags)


@pytest.mark.parametrize(
    ("config", "flags", "message"),
    [
        ({"optimizer": {"type": "AdamW"}}, "", "has a block 'optimizer'"),
        ({"train_batch_size": 7}, "", "train_batch_size disagrees with the recipe, which makes it 16"),
        ({"bf16": {"enabled": True}}, "", "bf16.enabled disagrees"),
        ({"zero_optimization": {"stage": 4}}, "", "0, 1, 2 or 3"),
        ({"zero_optimization": {"stage": 3}}, "--load_in_4bit", "Use zero2.json"),
    ],
)
def test_mistakes_in_a_deepspeed_configuration_are_named(tmp_path, config, flags, message):
    (tmp_path / "ds.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=message):
        resolve_values(load(tmp_path, BASE + f"deepspeed: {tmp_path}/ds.json", *flags.split()), 2)


@pytest.mark.parametrize(("processes", "accumulation"), [(1, 16), (8, 2), (16, 1)])
def test_the_global_batch_holds_on_any_number_of_processes(tmp_path, processes, accumulation):
    recipe = load(tmp_path, BASE + "global_batch_size: 32\nper_device_train_batch_size: 2")
    assert resolve_values(recipe, processes)["gradient_accumulation_steps"] == accumulation


def test_a_flag_turns_off_what_the_file_turns_on(tmp_path):
    text = BASE + "deepspeed: ds.json\nval_data: v.jsonl\nunfreeze: all\ngradient_checkpointing: true"
    flags = ("--deepspeed", "none", "--val_data", "none", "--unfreeze", "none", "--activation_checkpointing", "false")
    recipe = load(tmp_path, text, *flags)
    arguments = training_arguments(recipe)
    assert not (recipe.val_data or recipe.unfreeze or arguments.deepspeed or arguments.activation_checkpointing)


def test_the_mtif_recipe_is_the_demos():
    demo = DemoSettings().recipe(Path("runs/demo"))
    paths = {key: getattr(demo, key) for key in ("train_data", "output_dir", "feature_cache")}
    assert Recipe.load(ROOT / "recipes" / "configs" / "smolvlm_256m_mtif.yaml", paths) == demo
