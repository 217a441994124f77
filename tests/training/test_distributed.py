"""The real launchers, on two CPU ranks bound to 127.0.0.1, against one process."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import yaml

from camvr import CamvrConfig, CamvrModel
from camvr.data import Dialogue, Turn, write_dialogues
from camvr.training import Recipe, train
from camvr.training.run import load_model
from tests.helpers import ROOT, SMALL, assert_close, scramble, stored
from tests.launching import launcher, run, started

pytestmark = pytest.mark.slow

SMOKE = ["recipes/train.py", "--config", "recipes/configs/smoke.yaml"]
MODES = ["zero2", "zero3", "ddp"]
SHARED = {
    "train_sampling_strategy": "sequential",  # so that each rank gets the dialogues laid out for it below
    "max_steps": 3,
    "logging_steps": 1,
    "learning_rate": 0.01,
    "module_learning_rate": 0.01,
    "adam_epsilon": 1e-3,  # below it, Adam would blow up the rounding error of a gradient that is really 0
    "weight_decay": 0.1,
    "use_cpu": True,
}
PAPERS = yaml.safe_load((ROOT / "recipes" / "configs" / "llava_1_5_13b.yaml").read_text())
OF_THE_MODEL = {*CamvrConfig().to_dict(), "unfreeze", "random_crop", "gradient_checkpointing"}
TIGHT = SMALL | {"recall_tokens": 96}
LETTER = {"recall_tokens": 0, "memory_slots": 8}  # the paper's memory, of vectors alone
SCENARIOS = {
    "flagship": {"backbone": "tiny:llava"} | {key: value for key, value in PAPERS.items() if key in OF_THE_MODEL},
    "lora": {
        **TIGHT,
        "teacher_share": 1,
        "focus_gate": True,
        "focus_again": "centre",
        "backbone": "tiny:llava",
        "lora_rank": 2,
        "unfreeze": "projector",
        "gradient_checkpointing": True,
        "eval_strategy": "steps",
        "eval_steps": 1,
        "save_steps": 1,
        "load_best_model_at_end": True,
    },
    "everything": TIGHT | {"backbone": "tiny:qwen3-vl", "unfreeze": "all", "focus_grid": "native", "random_crop": True},
    "port": SMALL | {"backbone": "tiny:qwen-vl-chat", "unfreeze": "all", "gradient_checkpointing": True, **LETTER},
    "modules": TIGHT | {"backbone": "tiny:qwen2.5-vl", "bptt_turns": 4, "max_steps": 2},  # ten samples: no third batch
    "distilled": TIGHT | {"backbone": "tiny:llava", "lora_rank": 2, "focus_again": "centre", "memory_learning_rate": 0},
    "labels": TIGHT | {"backbone": "tiny:llava", "answer_loss": False, "use_focus": False},
}
# These start from scrambled modules. Behind a projection that starts at zero, a wrong gradient is too small to show.
MOVING = {
    "lora": ["inward", "vcmu.said", "vcmu.gated_write", "vcmu.attention_read", "avfg", "lora_A", "lora_B", "projector"],
    "everything": ["vcmu", "avfg", "visual.blocks", "visual.merger", "deepstack", "embed_tokens", "layers.0"],
    "port": ["vcmu.gated_write", "avfg", "vision.blocks", "resampler.key", "lm_head", "model.layers.1"],
}
STILL = {"learning_rate": 0, "module_learning_rate": 0, "max_steps": 1, "logging_steps": 10}
BFLOAT16 = SCENARIOS["lora"] | {"bf16": True, "dtype": "auto", "focus_norm": "batch"}


def deepspeed_config(mode):
    return {} if mode == "ddp" else {"deepspeed": str(ROOT / "recipes" / "deepspeed" / f"{mode}.json")}


def logged(folder, key):
    history = json.loads((folder / "trainer_state.json").read_text())["log_history"]
    return torch.tensor([entry[key] for entry in history if key in entry])


def uneven(pictures):
    """In pairs, rank 0's and then rank 1's: ten turns beside one with no picture and no candidate, and so on."""

    def talk(name, turns, images, labels=None, padding=""):
        said = [
            Turn(f"What is {name} {n}?{padding}", ["red " * (n % 3 + len(name))], images.get(n, ()), depends_on=needs)
            for n, needs in enumerate((labels or {}).get(n, ()) for n in range(turns))
        ]
        # Only rank 0 has a turn to distil, and a box.
        marks = {"long": {1: {"distill": True}}, "late": {2: {"box": [0, 0, 0.5, 1]}}}.get(name, {})
        return Dialogue(name, [replace(turn, extra=marks.get(n, {})) for n, turn in enumerate(said)])

    shown = {0: pictures[:1], 2: pictures[2:], 4: pictures[1:]}
    return [
        talk("long", 10, shown, {3: [1], 7: [2, 3]}, " It was on the table by the door, beside the lamp."),
        talk("a", 1, {}),
        talk("text", 3, {}, {2: [1]}),
        talk("one-image", 1, {0: pictures[1:2]}),
        talk("no", 2, {}),
        talk("none", 1, {}),
        talk("late", 3, {2: pictures[2:]}),
        talk("pair", 2, {0: pictures[:2]}, {1: [1]}),
    ]


@pytest.fixture(scope="module")
def runs(tmp_path_factory, pictures):
    """The folder of every run, as `<mode>-<scenario>`; "one" is the single process, and "start" is where some begin."""
    folder, dialogues = tmp_path_factory.mktemp("runs"), uneven(pictures)
    write_dialogues(folder / "train.jsonl", dialogues)
    write_dialogues(folder / "val.jsonl", dialogues[1:4])  # an odd number, so that one rank runs out
    base = SHARED | {"train_data": str(folder / "train.jsonl"), "val_data": str(folder / "val.jsonl")}
    scenarios = dict(SCENARIOS)
    for name in MOVING:
        recipe = Recipe.from_values(base | SCENARIOS[name] | {"output_dir": "unused"}, "the test")
        torch.manual_seed(0)
        model = load_model(recipe, torch.float32, None)
        model.unfreeze(*recipe.parts)
        scramble(model.adapter)
        model.save_pretrained(start := folder / f"start-{name}")
        scenarios[name] = SCENARIOS[name] | {"init_from": str(start)}
    for name, values in (scenarios | {"bf16": BFLOAT16}).items():
        single = {"output_dir": str(folder / f"one-{name}"), "per_device_train_batch_size": 4, "dtype": "float32"}
        train(Recipe.from_values(base | single | values, "the test"))

    def plan(mode, name, values):
        split = {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 2}
        precision = {"dtype": "float32"} if mode == "ddp" else {}
        return (
            base | split | precision | deepspeed_config(mode) | values | {"output_dir": str(folder / f"{mode}-{name}")}
        )

    plans = {}
    for mode in MODES:
        resumed = {"resume_from_checkpoint": str(folder / f"{mode}-lora" / "checkpoint-1")}
        extra = {
            "resumed": scenarios["lora"] | resumed | {"load_best_model_at_end": False},
            "nan": SCENARIOS["modules"] | {"module_learning_rate": 1e30},
            "bf16": BFLOAT16,
            "going-on": SCENARIOS["flagship"] | STILL | {"init_from": str(folder / "one-flagship")},
        }
        plans[mode] = [plan(mode, name, values) for name, values in (scenarios | extra).items()]
    offload = plan("zero3_offload", "lora", scenarios["lora"])
    # ZeRO-3 comes first, so that the frozen encoders load under it, and are not those that an earlier run left.
    launches = {"deepspeed": [*plans["zero3"], *plans["zero2"], offload], "torchrun": plans["ddp"]}
    for name, listed in launches.items():
        (folder / f"{name}.json").write_text(json.dumps(listed))
        run(
            [*launcher(name), Path(__file__).with_name("several_runs.py"), folder / f"{name}.json"],
            folder / f"{name}.log",
        )
    return folder


def test_the_flagships_longest_dialogue_outgrows_its_budgets(runs, pictures):
    model, (*earlier, last) = CamvrModel.from_pretrained(runs / "one-flagship"), uneven(pictures)[0].turns
    state = model.remember_turns([(turn.question, turn.target, turn.images) for turn in earlier])
    assert model.config.focus_gate and model.config.recall_tokens == CamvrConfig.recall_tokens
    assert len({one.turn for one in model.recall(last.question, state=state)}) < len(earlier)


@pytest.mark.parametrize(
    ("mode", "scenario"), [*((mode, name) for mode in MODES for name in SCENARIOS), ("zero3_offload", "lora")]
)
def test_two_ranks_equal_one_process(runs, mode, scenario):
    two, one = runs / f"{mode}-{scenario}", runs / f"one-{scenario}"
    for key in ("loss", "eval_loss"):
        assert len(logged(one, key)) > 0
        assert_close(logged(two, key), logged(one, key), 1e-4)
    assert_close(stored(two), stored(one), 1e-4)
    # Adam and clipping would hide a gradient that is wrong by a factor.
    ratios = logged(two, "grad_norm") / logged(one, "grad_norm")
    assert_close(ratios, torch.ones(len(logged(one, "loss"))), 1e-4)


@pytest.mark.parametrize("mode", MODES)
def test_two_ranks_go_on_from_a_checkpoints_own_weights(runs, mode):
    assert_close(stored(runs / f"{mode}-going-on"), stored(runs / "one-flagship"), 0)
    assert_close(logged(runs / f"{mode}-going-on", "train_loss"), logged(runs / f"{mode}-going-on", "loss"), 1e-4)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("scenario", MOVING)
def test_every_trainable_group_moves_by_more_than_weight_decay_would(runs, mode, scenario):
    folder, before = runs / f"{mode}-{scenario}", stored(runs / f"start-{scenario}")
    for group in MOVING[scenario]:
        pairs = [(weight, before[name]) for name, weight in stored(folder).items() if group in name]
        # Decay only shrinks a weight, so one that has grown has had a gradient.
        assert max((after.abs() - earlier.abs()).max() for after, earlier in pairs) > 5e-4, group


@pytest.mark.parametrize("mode", MODES)
def test_a_checkpoint_holds_only_what_was_trained(runs, mode):
    for step in (1, 2, 3):
        weights = stored(runs / f"{mode}-lora" / f"checkpoint-{step}")
        assert all(weight.numel() for weight in weights.values())
        pretrained = {name for name in weights if name.startswith("model.")}
        assert len(pretrained) == 4 and all("multi_modal_projector" in name for name in pretrained)
    shards = list(runs.glob(f"{mode}-lora/checkpoint-1/global_step*/*model_states.pt"))
    assert len(shards) == {"ddp": 0, "zero2": 1, "zero3": 2}[mode]
    for state in (torch.load(path, weights_only=False) for path in shards):  # DeepSpeed's own files, just written
        assert not state["frozen_param_fragments"]
        assert not [name for name in state["module"] if "embed_tokens" in name or "base_layer" in name]
    assert not (runs / f"{mode}-modules" / "backbone").exists()


def test_every_checkpoint_loads_in_a_fresh_process_under_another_name(runs, tmp_path):
    folders = [path.parent for mode in MODES for path in runs.glob(f"{mode}-*/**/camvr_config.json")]
    folders = [path for path in folders if path.parent.name.endswith("-lora") or path.name.endswith(("port", "thing"))]
    moved = [shutil.copytree(path, tmp_path / str(number)) for number, path in enumerate(folders)]
    script = (
        "import sys, json, torch; from camvr import CamvrModel; from camvr.data import read_dialogues\n"
        "data = read_dialogues(sys.argv[1]); torch.set_grad_enabled(False)\n"  # as validation, without the read's loss
        "print(json.dumps([CamvrModel.from_pretrained(p, dtype='float32')(data).loss.item() for p in sys.argv[2:]]))"
    )
    losses = json.loads(subprocess.check_output([sys.executable, "-c", script, runs / "val.jsonl", *moved]))
    assert len(losses) == len(MODES) * 5
    for folder, loss in zip(folders, losses, strict=True):
        assert loss == pytest.approx(logged(folder, "eval_loss")[-1].item(), abs=1e-4), folder


@pytest.mark.parametrize("mode", MODES)
def test_resuming_across_an_epoch_gives_the_same_weights(runs, mode):
    assert_close(stored(runs / f"{mode}-resumed"), stored(runs / f"{mode}-lora" / "checkpoint-3"), 0)
    assert not (runs / f"{mode}-resumed" / "checkpoint-1").exists()


@pytest.mark.parametrize("mode", MODES)
def test_a_loss_that_is_not_finite_stops_both_ranks(runs, mode):
    first, second = ((runs / f"{mode}-nan.error{rank}").read_text() for rank in (0, 1))
    assert first == second and "The loss is nan at step 2, on the dialogues " in first


@pytest.mark.parametrize("mode", MODES)
def test_bfloat16_trains(runs, mode):
    losses = logged(runs / f"{mode}-bf16", "loss")
    assert_close(losses, logged(runs / "one-bf16", "loss"), 0.15)
    state = CamvrModel.from_pretrained(runs / f"{mode}-bf16").chat("Hi", max_new_tokens=2).state
    assert state.memory.vectors.isfinite().all()


def wait_for(path, process):
    deadline = time.monotonic() + 600
    while not path.exists():
        assert process.poll() is None and time.monotonic() < deadline, f"{path} never came"
        time.sleep(0.02)


def test_a_run_killed_mid_save_resumes_to_the_same_weights(tmp_path):
    def command(name):
        flags = ["--deepspeed", "recipes/deepspeed/zero3.json", "--output_dir", tmp_path / name]
        return [*launcher("deepspeed"), *SMOKE, *flags]

    run(command("unbroken"), tmp_path / "log")
    half_saved = tmp_path / "killed" / "checkpoint-4"
    with started(command("killed"), tmp_path / "log") as process:
        wait_for(tmp_path / "killed" / "camvr_run.json", process)
        half_saved.mkdir()
        os.mkfifo(half_saved / "rng_state_1.pth")  # rank 1 blocks on it, in the middle of saving
        wait_for(half_saved / "rng_state_0.pth", process)
        time.sleep(1)  # rank 0 must not go on to mark the checkpoint as whole
    (half_saved / "rng_state_1.pth").unlink()
    assert not (half_saved / "trainer_state.json").exists()
    assert f"Resuming from {tmp_path}/killed/checkpoint-2" in run(command("killed"), tmp_path / "log")
    assert_close(stored(tmp_path / "killed"), stored(tmp_path / "unbroken"), 0)
    assert any("lora_B" in name and weight.any() for name, weight in stored(tmp_path / "killed").items())


def test_accelerate_launch(tmp_path):
    log = run([*launcher("accelerate"), *SMOKE, "--output_dir", tmp_path / "run"], tmp_path / "log")
    assert log.count("Saved the model") == 1
    assert json.loads((tmp_path / "run" / "camvr_run.json").read_text())["processes"] == 2


def test_deepspeed_without_a_launcher_keeps_stdout_for_the_result(tmp_path):
    command = [
        sys.executable,
        *SMOKE,
        "--deepspeed",
        "recipes/deepspeed/zero2.json",
        "--output_dir",
        tmp_path,
        "--json",
    ]
    assert json.loads(subprocess.check_output(command, cwd=ROOT)) == {"out": str(tmp_path)}
    assert list(tmp_path.glob("checkpoint-4/global_step4/*optim_states.pt"))


def test_a_broken_image_in_one_ranks_share_is_one_message(tmp_path, pictures):
    (tmp_path / "broken.png").write_bytes(pictures[0].read_bytes()[:60])
    images = [pictures[0], tmp_path / "broken.png"]
    write_dialogues(tmp_path / "d.jsonl", [Dialogue(path.name, [Turn("Hi", ["OK"], [path])]) for path in images])
    flags = ["--train_data", tmp_path / "d.jsonl", "--output_dir", tmp_path / "run"]
    log = run([*launcher("deepspeed"), *SMOKE, *flags], tmp_path / "log", code=2)
    assert log.count("camvr: error:") == 1 and "d.jsonl:2, turn 1" in log and "Traceback" not in log
    assert not (tmp_path / "run").exists()
