"""Steps under the real launcher, on two CPU ranks."""

import json
import sys
import time

import psutil
import pytest

from camvr.plumbing.files import read_json
from tests.experiments.sweeps import STOCK, TRAIN, write_sweep
from tests.launching import started

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def on_cpu_ranks(monkeypatch):
    for name, value in {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}.items():
        monkeypatch.setenv(name, value)


def test_a_shipped_recipe_trains_and_scores_on_two_ranks(camvr, tmp_path, capfd):
    config = write_sweep(tmp_path, recipe="recipes/configs/llava_1_5_13b.yaml")
    result = camvr("sweep", "--config", config, "--out", tmp_path / "out", "--smoke", "--num_gpus", 2, "--json")
    assert result.code == 0 and not capfd.readouterr().out, result.err
    results = json.loads(result.out)
    (row,), out = results["rows"], tmp_path / "out" / "smoke"
    run = read_json(out / row["training"] / "output/camvr_run.json")
    assert (run["processes"], run["deepspeed"]) == (2, "recipes/deepspeed/zero3.json")
    assert [step["machine"]["processes"] for step in results["steps"].values()] == [2, 2]
    assert row["cells"]["Acc"]["n"] == 8  # each rank answered one dialogue


def test_a_childs_failure_is_quoted_with_its_step(camvr, stand_ins, tmp_path):
    config = write_sweep(tmp_path, rows=[{"name": "Ours"}, STOCK | {"eval": {"context": "memory", "stock": True}}])
    result = camvr("sweep", "--config", config, "--data", stand_ins, "--out", tmp_path / "out", "--num_gpus", 2)
    assert result.code == 2 and "The step \"Score 'Stock' on mtif\" failed" in result.err
    assert "needs a model with a memory" in result.err and not list(tmp_path.glob("out/steps/train-*"))


def test_an_interrupt_ends_the_launcher_and_its_ranks(stand_ins, tmp_path):
    config, log = write_sweep(tmp_path, train=TRAIN | {"max_steps": 500}), tmp_path / "log"
    flags = ["--config", config, "--data", stand_ins, "--out", tmp_path / "out", "--num_gpus", 2]
    with started([sys.executable, "-m", "camvr", "sweep", *flags], log) as sweep:
        children, deadline = [], time.monotonic() + 600
        while sum("sweep-step" in child.cmdline() for child in children) < 3:
            assert sweep.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
            children = psutil.Process(sweep.pid).children(recursive=True)
        sweep.terminate()  # it becomes a Ctrl-C, which itself would be ignored where the tests run in the background
        code = sweep.wait(timeout=120)
        survivors = [child for child in children if child.is_running() and child.status() != psutil.STATUS_ZOMBIE]
        for child in survivors:
            child.kill()
    assert (code, survivors) == (130, []) and "Run the same command to resume" in log.read_text()
