"""Reading a sweep file: what wins over what, and a message for each mistake."""

import pytest

from camvr.experiments import Sweep
from camvr.experiments.sweep import eval_settings, recipe_of
from camvr.plumbing.errors import InputError
from tests.experiments.sweeps import ACC, SHIPPED, STOCK, TEST, TRAIN, write_sweep

COST = {"name": "ms", "cost": "later_turn_ms"}


def test_a_row_wins_over_the_sweep_and_the_sweep_over_the_recipe(tmp_path):
    rows = [{"name": "A"}, {"name": 64, "train": {"memory_slots": 64}}, STOCK]
    sweep = Sweep.load(write_sweep(tmp_path, train=TRAIN | {"memory_slots": 16}, rows=rows))
    first, second = (recipe_of(row.train) for row in sweep.rows[:2])
    assert (first.model.memory_slots, second.model.memory_slots, second.lora_rank) == (16, 64, 4)
    assert [row.name for row in sweep.rows] == ["A", "64", "Stock"] and not sweep.rows[2].train


def test_yaml_as_people_type_it(tmp_path):
    text = """
title: 2026-01-02
notes: One note.
recipe: recipes/configs/smoke.yaml
train: {save_strategy: no, learning_rate: 1e-5}
tests:
  mtif: {data: mtif/val.jsonl, metrics: "IFSR, acc"}
  unused: {data: absent.jsonl}
rows:
  - {name: A, train: &text {use_memory: no, history_window: none}}
  - {name: B, train: {<<: *text, history_window: 2}, eval: }
columns: [{name: Acc, test: mtif, metric: acc}]
"""
    (path := tmp_path / "typed.yaml").write_text(text, encoding="utf-16", newline="\r\n")
    sweep = Sweep.load(path)
    first, second = (recipe_of(row.train) for row in sweep.rows)
    assert (sweep.title, sweep.notes, list(sweep.tests)) == ("2026-01-02", ["One note."], ["mtif"])
    assert eval_settings(sweep.tests["mtif"]).metrics == ("acc", "ifsr")
    assert (first.trainer["save_strategy"], first.trainer["learning_rate"]) == ("no", 1e-5)
    assert (first.model.history_window, second.model.history_window, second.model.use_memory) == (None, 2, False)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"colums": []}, "unknown key 'colums'. Did you mean 'columns'"),
        ({"format_version": 2}, "format_version is 2"),
        ({"rows": []}, "rows must be a list of one or more"),
        ({"rows": ["A"]}, "rows must be a list of one or more"),
        ({"rows": [{"name": "A"}, {"model": "m"}]}, "rows, entry 2: has no name"),
        ({"rows": [{"name": "A"}, {"name": "A"}]}, "2 rows are called 'A'"),
        ({"rows": [{"name": "A", "memory_slots": 4}]}, "rows, entry 1: unknown key 'memory_slots'. .*under train"),
        ({"rows": [{"name": "A", "train": {"memory_slot": 4}}]}, "row 'A'.*Did you mean 'memory_slots'"),
        ({"rows": [{"name": "A", "train": {"memory_slots": 1}}]}, "row 'A'.*memory_slots must be at least 2"),
        ({"rows": [{"name": "A", "train": {"output_dir": "x"}}]}, "row 'A': output_dir is set"),
        ({"rows": [{"name": "A", "train": {"skip_bad": True}}]}, "skip_bad is set.*camvr data convert"),
        ({"rows": [{"name": "A", "recipe": "absent.yaml"}]}, "row 'A': absent.yaml: cannot be read"),
        ({"rows": [{"name": "A", "eval": {"context": "all"}}]}, "row 'A': .*context must be"),
        ({"rows": [{"name": "A", "eval": {"metrics": ["acc"]}}]}, "metrics is set.*Move it to tests"),
        ({"rows": [{"name": "A", "eval": {"stock": True}}]}, "stock is set, but the row is trained"),
        ({"rows": [STOCK | {"train": {"seed": 1}}]}, "a row with a model is scored as it is"),
        ({"rows": [STOCK | {"eval": {"context": "none"}}], "columns": [COST]}, "context is set, but a cost"),
        ({"recipe": None}, "row 'Ours': needs a model .* or a recipe"),
        ({"train": {"train_data": None}}, "row 'Ours': has no train_data"),
        ({"tests": {"mtif": "val.jsonl"}}, "test 'mtif': needs a file"),
        ({"tests": {"mtif": TEST | {"metrics": ["cidre"]}}}, "test 'mtif': Unknown metric 'cidre'"),
        ({"tests": {"mtif": TEST | {"histroy": "self"}}}, "Did you mean 'history'"),
        ({"columns": [ACC | {"test": "mtf"}]}, "column 'Acc': there is no test 'mtf'. Did you mean 'mtif'"),
        ({"columns": [ACC | {"bucket": "turn_9"}]}, "there is no bucket 'turn_9'"),
        ({"columns": [ACC | COST]}, "either a test and a metric, or a cost alone"),
        ({"columns": [{"name": "A", "test": "mtif"}]}, "either a test and a metric, or a cost alone"),
        ({"columns": [COST | {"cost": "latency"}]}, "cost must be 'first_turn_ms' or"),
        ({"columns": [ACC | {"retention": {"none": "Ours"}}]}, "retention names two rows"),
        ({"columns": [ACC | {"retention": {"none": "Ours", "full": "Text"}}]}, "there is no row 'Text'"),
        ({"cost": {"turns": 1}}, "cost: turns must be at least 2"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, changes, message):
    with pytest.raises(InputError, match=rf"mine\.yaml: .*{message}"):
        Sweep.load(write_sweep(tmp_path, **changes))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rows:\n  - name: A\n    name: B\n", r"bad\.yaml:3: .*the key 'name' appears twice"),
        ("rows:\n\t- name: A\n", r"bad\.yaml:2: is not valid YAML"),
        ("", "must be lines of `key: value`"),
    ],
)
def test_broken_yaml(tmp_path, text, message):
    (path := tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        Sweep.load(path)


@pytest.mark.parametrize("name", ["slots", "grids"])
def test_sweeps_that_choose_a_setting_never_see_the_test_split(name):
    assert Sweep.load(SHIPPED / f"{name}.yaml").tests["mtif"]["data"] == "mtif/val.jsonl"
