"""Which steps are the same step, and what is refused before the first one."""

import json
import shlex
import shutil

import pytest
from PIL import Image

from camvr.backbones import tiny
from camvr.experiments import Sweep
from camvr.experiments.plan import make_plan
from camvr.metrics import cider
from camvr.plumbing.errors import InputError
from tests.experiments.sweeps import ACC, SHIPPED, STOCK, TEST, TRAIN, write_sweep


@pytest.fixture
def folders(tmp_path, data):
    """Of a sweep's steps, in order."""

    def plan(gpus=1, data=data, **changes):
        sweep = Sweep.load(write_sweep(tmp_path, **changes))
        return [step.folder for step in make_plan(sweep, data, tmp_path / "out", gpus).steps()]

    return plan


def test_what_has_no_say_in_a_result_keeps_its_folder(folders, data, tmp_path):
    train = TRAIN | {"global_batch_size": 4}
    first = folders(train=train)
    spelled_out = {"name": "Other", "train": {"use_focus": True, "logging_steps": 7}, "eval": {"context": "memory"}}
    assert folders(train=train, rows=[spelled_out]) == first
    assert folders(train=train | {"per_device_train_batch_size": 1}, gpus=4) == first
    assert folders(train=train, data=shutil.copytree(data, tmp_path / "moved")) == first


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"memory_slots": 16},
        {"learning_rate": 0.5},
        {"backbone": "tiny:qwen-vl"},
        {"per_device_train_batch_size": 1},
        {"train_data": [{"path": "mtif/train.jsonl", "random_crop": True}]},
    ],
)
def test_another_setting_is_another_training_and_evaluation(folders, change):
    assert not {path.name for path in folders()} & {path.name for path in folders(train=TRAIN | change)}


@pytest.mark.parametrize("change", [{"history": "self"}, {"max_new_tokens": 3}, {"metrics": ["acc", "ifsr"]}])
def test_another_test_shares_the_training(folders, change):
    before, after = folders(), folders(tests={"mtif": TEST | change})
    assert before[0] == after[0] and before[1] != after[1]


def test_changed_text_and_changed_pictures_are_other_data(folders, data):
    first, path = folders(), data / "mtif" / "val.jsonl"
    path.write_text(path.read_text().replace("OK.", "Ok."))
    second = folders()
    assert first[0] == second[0] and first[1] != second[1]
    Image.new("RGB", (8, 8)).save(min((data / "mtif" / "images").glob("train-*")))
    assert folders()[0] != first[0]


def test_a_model_or_deepspeed_file_changed_in_place_is_another(folders, tmp_path):
    model = shutil.copytree(tiny.folder("tiny:llava"), tmp_path / "model")
    (zero := tmp_path / "zero.json").write_text('{"zero_optimization": {"stage": 2}}')
    rows = [STOCK | {"model": str(model)}, {"name": "Ours", "train": {"deepspeed": str(zero)}}]
    before, weights = folders(rows=rows), (model / "model.safetensors").read_bytes()
    (model / "model.safetensors").write_bytes(weights[:-1] + bytes([weights[-1] ^ 1]))
    zero.write_text('{"zero_optimization": {"stage": 3}}')
    assert not {*before} & {*folders(rows=rows)}


def test_a_memory_to_start_from_counts_by_its_files(folders, checkpoint, tmp_path):
    first, moved = folders(train=TRAIN | {"memory_from": str(checkpoint)}), shutil.copytree(checkpoint, tmp_path / "a")
    assert folders(train=TRAIN | {"memory_from": str(moved)}) == first != folders()
    (moved / "camvr_model.safetensors").write_bytes(b"trained again")
    assert not {*first} & {*folders(train=TRAIN | {"memory_from": str(moved)})}


def test_what_needs_no_training_runs_first(folders):
    rows = [{"name": "Ours"}, {"name": "Wiped", "eval": {"context": "none"}}, STOCK]
    assert [path.name.partition("-")[0] for path in folders(rows=rows)] == ["eval", "train", "eval", "eval"]


def test_the_shipped_sweeps_share_their_runs_at_full_size(data, tmp_path):
    plans = {path.stem: make_plan(Sweep.load(path), data, tmp_path, 8) for path in SHIPPED.glob("*.yaml")}
    del plans["two_cores"]
    steps = {name: {step.folder for step in plan.steps()} for name, plan in plans.items()}
    trainings = {name: {path for path in own if path.name.startswith("train")} for name, own in steps.items()}
    assert steps["turns"] < steps["main"]
    assert len(set.intersection(*(trainings[name] for name in ("main", "ablation", "grids", "turns")))) == 1
    assert len(trainings["memory"] & trainings["ablation"]) == 1  # all turns as text; its memories have other budgets
    assert len(set.union(*trainings.values())) == 18


def test_missing_data_is_listed_with_commands_that_make_it(camvr, data, tmp_path):
    shutil.rmtree(data / "mtif")
    (data / "aokvqa_val.jsonl").unlink()
    result = camvr("sweep", "--config", SHIPPED / "main.yaml", "--data", data, "--out", tmp_path / "out")
    assert result.code == 2 and "lacks mtif/train.jsonl, aokvqa_val.jsonl, mtif/test.jsonl." in result.err
    mtif, aokvqa = (shlex.split(line)[1:] for line in result.err.splitlines() if line.startswith("  camvr"))
    small = ("--dialogues", 4, "--val_dialogues", 1, "--test_dialogues", 1)
    files = ("--annotations", data / "annotations" / "aokvqa_val.json", "--images", data / "images")
    assert camvr(*mtif, *small).code == camvr(*aokvqa, *files).code == 0
    assert make_plan(Sweep.load(SHIPPED / "main.yaml"), data, tmp_path / "out", 8).steps()


def _last_row(**own):
    return {"rows": [STOCK, {"name": "Last", **own}]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (_last_row(model="./absent"), "row 'Last': ./absent: there is no such folder"),
        (_last_row(train={"backbone": "tiny:instructblip"}), "is not supported"),
        (_last_row(train={"use_memory": False}, eval={"context": "swapped"}), "needs a model with a memory"),
        (_last_row(train={"global_batch_size": 3}), "row 'Last': global_batch_size, 3, must be"),
        (_last_row(train={"max_length": 20}), "Train 'Last': Turn 1 of dialogue"),
        (_last_row(eval={"max_new_tokens": 5000}), "row 'Last': Turn 1 of dialogue"),
        (_last_row(train={"train_data": "mtif/val.jsonl"}), "is trained or selected on"),
        (_last_row(train={"val_data": "mtif/val.jsonl", "load_best_model_at_end": True}), "is trained or selected on"),
        ({"columns": [ACC | {"metric": "cider"}]}, "gives no 'cider' for column 'Acc'"),
        ({"tests": {"mtif": TEST | {"task": "aokvqa"}}}, "test 'mtif': --task aokvqa needs a file from"),
        (
            {
                "tests": {"mtif": {"data": "aokvqa_val.jsonl", "task": "aokvqa"}},
                "columns": [ACC | {"metric": "mc", "bucket": "turn_1"}],
            },
            "has one mc for all turns",
        ),
    ],
)
def test_a_fault_anywhere_stops_the_sweep_before_its_first_step(camvr, data, tmp_path, changes, message):
    result = camvr("sweep", "--config", write_sweep(tmp_path, **changes), "--data", data, "--out", tmp_path / "out")
    assert result.code == 2 and message in result.err, result.err
    assert not (tmp_path / "out").exists()


def test_a_metric_that_cannot_run_and_a_broken_picture_are_found_first(camvr, data, tmp_path, monkeypatch):
    def unavailable(rows, options):
        raise InputError("Fetch its parser.")

    monkeypatch.setattr(cider, "require", unavailable)
    config = write_sweep(tmp_path, tests={"mtif": TEST | {"metrics": ["acc", "cider"]}})
    command = ("sweep", "--config", config, "--data", data, "--out", tmp_path / "out")
    assert "test 'mtif': Fetch its parser." in camvr(*command).err
    (picture := min((data / "mtif" / "images").glob("val-*"))).write_bytes(b"half a download")
    assert picture.name in camvr(*command).err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("flags", [[], ["--smoke"]])
def test_a_dry_run_lists_the_steps_and_writes_nothing(camvr, data, tmp_path, flags):
    config = write_sweep(tmp_path, rows=[{"name": "Ours"}, STOCK])
    command = ("sweep", "--config", config, "--data", data, "--out", tmp_path / "out", "--dry_run", *flags)
    steps = json.loads(camvr(*command, "--json").out)
    assert [step["title"] for step in steps] == ["Score 'Stock' on mtif", "Train 'Ours'", "Score 'Ours' on mtif"]
    assert {step["state"] for step in steps} == {"to do"} and steps[1]["estimate"]["steps"] == 2
    assert "0 of 3 steps are done" in camvr(*command).out and not (tmp_path / "out").exists()


def test_a_folder_of_something_else_is_refused(camvr, data, tmp_path):
    result = camvr("sweep", "--config", write_sweep(tmp_path), "--data", data, "--out", data)
    assert result.code == 2 and "is not empty" in result.err
