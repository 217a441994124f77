"""The runner of `make gpu-check`, and that its checks can fail. CI runs the parts themselves."""

import json
import sys
from pathlib import Path

import psutil
import pytest
import torch

from camvr import CamvrConfig
from camvr.backbones import load_backbone, tiny
from camvr.dialogue import lora
from camvr.plumbing.files import read_json, write_json
from camvr.training.launch import ZeroPlan
from camvr.training.run import cast_for_training
from eval.benchmarks.gpu_check import __main__ as gpu_check
from eval.benchmarks.gpu_check import agreement, prepare, train
from eval.benchmarks.gpu_check.findings import Findings, Skipped, require, require_close
from eval.benchmarks.gpu_check.parts import launch_of
from eval.benchmarks.gpu_check.runner import Launch, run_parts
from eval.benchmarks.gpu_check.setting import TINY_ENCODERS, TINY_SHAPES, Setting
from eval.benchmarks.gpu_check.weights import write_random_backbone
from eval.benchmarks.speed.timing import Figure
from eval.benchmarks.speed.training import ten_turn_dialogues
from tests.helpers import make_model, scramble


@pytest.fixture
def part(tmp_path):
    def launch(name, *statuses, then="", seconds=60, **options):
        """A process that finds these statuses, and then runs some code."""
        path = tmp_path / f"{name}.jsonl"
        text = "".join(json.dumps({"check": status, "status": status}) + "\n" for status in statuses)
        code = f"import pathlib, subprocess, sys, time; pathlib.Path({str(path)!r}).write_text({text!r}); {then}"
        return Launch(name, [sys.executable, "-c", code], path, seconds, **options)

    return launch


def run(tmp_path, *launches, seconds=120):
    is_well = run_parts(launches, {"note": "a note"}, tmp_path / "out.json", seconds)
    return is_well, read_json(tmp_path / "out.json")


def test_a_failure_stops_no_other_part(tmp_path, part):
    crash = part("crash", "passed", then="raise MemoryError('no room')")
    is_well, result = run(tmp_path, crash, part("wrong", "passed", "failed"), part("idle"), part("good", "passed"))
    assert not is_well and result["note"] == "a note"
    assert result["summary"]["failed"] == ["crash", "wrong", "idle"] and result["summary"]["passed"] == ["good"]
    assert result["parts"]["crash"]["log"][-1] == "MemoryError: no room"


def test_skipped_is_neither_passed_nor_failed(tmp_path, part):
    absent = part("absent", "failed", skip="x is not installed")
    is_well, result = run(tmp_path, absent, part("none", "skipped"), part("some", "passed", "skipped"))
    assert is_well and result["parts"]["absent"] == {"status": "skipped", "reason": "x is not installed"}
    assert result["summary"]["skipped"] == ["absent", "none"] and result["summary"]["passed"] == ["some"]
    assert result["summary"]["checks skipped"] == ["none: skipped", "some: skipped"]


def test_a_part_that_hangs_is_ended_with_its_children_and_keeps_its_findings(tmp_path, part):
    hang = "child = subprocess.Popen(['sleep', '60']); print(child.pid, flush=True); child.wait()"
    is_well, result = run(tmp_path, part("hangs", "passed", then=hang, seconds=2), part("next", "passed"))
    hung = result["parts"]["hangs"]
    assert not is_well and result["summary"]["passed"] == ["next"]
    assert (hung["status"], hung["reason"], len(hung["checks"])) == ("failed", "it was stopped after 2 s", 1)
    alive = {one.pid for one in psutil.process_iter(["status"]) if one.info["status"] != psutil.STATUS_ZOMBIE}
    assert int(hung["log"][0]) not in alive


def test_the_deadline_cuts_a_part_short_and_leaves_the_rest_not_run(tmp_path, part):
    is_well, result = run(tmp_path, part("slow", "passed", then="time.sleep(30)"), part("late", "passed"), seconds=1)
    assert not is_well and (result["summary"]["failed"], result["summary"]["not run"]) == (["slow"], ["late"])
    assert not run(tmp_path, part("late", "passed"), seconds=0)[0]


def test_the_file_is_rewritten_after_each_part(tmp_path, part):
    copy = f"import shutil; shutil.copy({str(tmp_path / 'out.json')!r}, {str(tmp_path / 'seen.json')!r})"
    run(tmp_path, part("first", "passed"), part("second", "passed", then=copy))
    summary = read_json(tmp_path / "seen.json")["summary"]
    assert (summary["passed"], summary["not run"]) == (["first"], ["second"])


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_without_a_gpu_the_output_and_the_file_say_so(tmp_path, capsys):
    flags = ["talk-7b", "--deadline", "1", "--out", str(tmp_path / "out.json")]
    assert gpu_check.main(flags) == 1
    result = read_json(tmp_path / "out.json")
    assert "WITHOUT A GPU, at a tiny shape" in result["note"] and result["note"] in capsys.readouterr().out
    assert (result["gpus"], result["shapes"], list(result["parts"])) == ([], TINY_SHAPES, ["prepare", "talk-7b"])
    with pytest.raises(SystemExit):
        gpu_check.main(flags)
    assert "overwrites nothing" in capsys.readouterr().err


def test_a_small_gpu_skips_only_what_cannot_fit():
    setting = Setting(1, Path("work"))
    assert launch_of("talk-13b", setting, 24).skip == "it needs a GPU of 36 GB, and this one has 24"
    assert launch_of("talk-7b", setting, 24).skip is None


def test_only_prepare_may_download():
    setting = Setting(1, Path("work"))
    assert "HF_HUB_OFFLINE" not in launch_of("prepare", setting, 80).environment
    assert launch_of("talk-7b", setting, 80).environment["HF_HUB_OFFLINE"] == "1"


def test_the_parts_get_the_encoders_that_were_fetched_or_else_tiny_ones(tmp_path, monkeypatch):
    def fetch(folder):
        config = CamvrConfig(**TINY_ENCODERS | {"text_encoder": str(folder)})
        monkeypatch.setattr(prepare, "with_named_encoders", lambda *_: config)
        prepare.fetch_encoders(setting)

    setting = Setting(1, tmp_path)
    with pytest.raises(Skipped, match="tiny encoders stand in"):
        fetch(tmp_path / "absent")
    assert setting.encoders == TINY_ENCODERS
    fetch(folder := tiny.folder("tiny:sentences"))
    assert setting.encoders["text_encoder"] == str(folder)


def test_each_check_records_its_own_outcome(tmp_path):
    findings = Findings(tmp_path / "found.jsonl")
    with findings.check("a") as seen:
        seen["loss"] = 3
        require(False, "Too high.")
    with findings.check("b"):
        raise Skipped("no GPU")
    with findings.check("c"):
        findings.figure(Figure("work", "peer", [1, 2, 4], [3, 20, 8]))
    failed, skipped, figure, passed = findings.read()
    assert (failed["status"], failed["reason"], failed["loss"]) == ("failed", "AssertionError: Too high.", 3)
    assert skipped == {"check": "b", "status": "skipped", "reason": "no GPU"}
    assert passed == {"check": "c", "status": "passed"}
    assert figure == {"figure": "work", "beside": "peer", "unit": "s", "camvr": 2, "peer": 8, "ratio": 3}


@pytest.mark.parametrize("found", [[100, 101.1], [100, torch.nan], [100]])
def test_values_that_differ_are_not_close(found):
    with pytest.raises(AssertionError, match="scores"):
        require_close({}, "scores", torch.tensor(found), torch.tensor([100.0, 101.0]), 0.01)


def test_models_that_differ_slightly_do_not_agree():
    (dialogue,), plain = ten_turn_dialogues(1), make_model("tiny:llava", lora=True)
    agreement.require_same(make_model("tiny:llava", lora=True), plain, dialogue, {})
    with pytest.raises(AssertionError, match="logits"):
        agreement.require_same(scramble(make_model("tiny:llava", lora=True), 0.01), plain, dialogue, {})


@pytest.mark.parametrize("last", [{"loss": torch.nan, "grad_norm": 1}, {"loss": 1, "grad_norm": 0}, {}])
def test_a_bad_or_missing_step_fails(tmp_path, last):
    history = [*[{"loss": 1, "grad_norm": 1}] * 2, last, {"train_runtime": 1}]
    write_json(tmp_path / "trainer_state.json", {"log_history": history})
    with pytest.raises(AssertionError, match="was"):
        train.require_finite_steps(tmp_path, {})


def test_weights_must_move_by_more_than_a_cast(tmp_path):
    def compare():
        model.save_pretrained(tmp_path / "after")
        train.require_moved(tmp_path / "before", tmp_path / "after", {})

    model = make_model(lora=True)
    model.save_pretrained(tmp_path / "before")
    cast_for_training(model, torch.bfloat16, ZeroPlan(2, False, False))
    with pytest.raises(AssertionError, match="The memory"):
        compare()
    scramble(model.adapter)
    with pytest.raises(AssertionError, match="LoRA"):
        compare()
    for weight in lora.parameters(model.backbone):
        weight.data += 1
    compare()


@pytest.mark.parametrize("name", TINY_SHAPES.values())
def test_random_weights_load_whole_and_are_stored_once(tmp_path, name):
    write_random_backbone(name, tmp_path, "cpu")
    matrices = [weight for weight in load_backbone(tmp_path, dtype="bfloat16").parameters() if weight.ndim == 2]
    assert len({tuple(weight.flatten()[:16].tolist()) for weight in matrices}) == len(matrices)
    assert (tmp_path / "pytorch_model.bin").stat().st_size < 0.6 * sum(weight.nbytes for weight in matrices)
