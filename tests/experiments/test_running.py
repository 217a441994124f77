"""Running, stopping and resuming in one process, and the table that comes of it."""

import csv
import fcntl
import json
import shutil
from pathlib import Path

import pytest
import yaml
from safetensors.torch import load_file

from camvr.evaluation.systems.own import CamvrSystem
from camvr.experiments import Sweep, format_results, run_sweep
from camvr.plumbing.files import read_json
from camvr.training.trainer import CamvrTrainer
from tests.experiments.sweeps import ACC, STOCK, TEST, answer_instead, stamps, write_sweep
from tests.helpers import FIXTURES, assert_refused

ROWS = [{"name": "Ours"}, {"name": "Wiped", "eval": {"context": "none"}}, STOCK]
TESTS = {"mtif": TEST | {"metrics": ["acc", "ifsr"]}}


@pytest.fixture(scope="module")
def finished(stand_ins, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    recipe = str(FIXTURES.parents[1] / "recipes" / "configs" / "smoke.yaml")
    run_sweep(Sweep.load(write_sweep(folder, rows=ROWS, tests=TESTS, recipe=recipe)), stand_ins, folder / "out")
    return folder / "out"


@pytest.fixture
def sweep(camvr, stand_ins, tmp_path):
    def run(*flags, **changes):
        config = write_sweep(tmp_path, **{"rows": ROWS, "tests": TESTS} | changes)
        return camvr("sweep", "--config", config, "--data", stand_ins, "--out", tmp_path / "out", *flags)

    return run


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


def test_finished_steps_are_not_run_again_even_after_a_move(sweep, out):
    before = stamps(out / "steps")
    result = sweep("--json")
    assert result.code == 0 and result.err.count("(already done)") == 4 and stamps(out / "steps") == before
    assert json.loads(result.out) == read_json(out / "tables" / "mine.json")
    assert not list(out.rglob("checkpoint-*"))


def test_a_stopped_sweep_continues_within_its_step(sweep, finished, tmp_path, monkeypatch):
    def stop_at_second_call(owner, name):
        original, calls = getattr(owner, name), []

        def counted(*args, **options):
            calls.append(name)
            if len(calls) == 2:
                raise KeyboardInterrupt
            return original(*args, **options)

        monkeypatch.setattr(owner, name, counted)
        return calls

    def states():
        return [step["state"] for step in json.loads(sweep("--dry_run", "--json", rows=ROWS[:1]).out)]

    optimizer_steps, batches = (
        stop_at_second_call(CamvrTrainer, "training_step"),
        stop_at_second_call(CamvrSystem, "answer"),
    )
    stopped = sweep(rows=ROWS[:1])
    assert stopped.code == 130 and "Run the same command to resume" in stopped.err
    assert states() == ["stopped", "to do"]
    assert sweep(rows=ROWS[:1]).code == 130 and states() == ["done", "stopped"]
    (row,) = json.loads(sweep("--json", rows=ROWS[:1]).out)["rows"]
    assert len(optimizer_steps) == len(batches) == 3  # of two each, only the one that was cut short ran twice
    weights, unbroken = (
        load_file(out / row["training"] / "output/camvr_model.safetensors") for out in (tmp_path / "out", finished)
    )
    assert all(weights[name].equal(unbroken[name]) for name in unbroken)


def test_cells_are_the_runs_own_scores_in_every_format(sweep, out):
    rows = read_json(out / "tables" / "mine.json")["rows"]
    outputs = [out / row["evaluations"]["mtif"] / "output" for row in rows]
    for output, last_right in zip(outputs, (3, 1, 4), strict=True):
        answer_instead(output, lambda row, last=last_right: row.turn <= last)
    columns = [
        ACC,
        {"name": "Steps 2-3", "test": "mtif", "metric": "ifsr_step", "bucket": "turn_2_3"},
        ACC | {"name": "Kept", "retention": {"none": "Wiped", "full": "Stock"}},
        ACC | {"name": "Empty", "metric": "ifsr", "bucket": "turn_1"},
    ]
    result = sweep("--format", "markdown", columns=columns, title="50% of R&D")
    results = read_json(out / "tables" / "mine.json")
    for row, output in zip(results["rows"], outputs, strict=True):
        scores = read_json(output / "metrics.json")["metrics"]
        assert row["cells"]["Acc"] == scores["acc"]["all"]
        assert row["cells"]["Steps 2-3"] == scores["ifsr_step"]["turn_2_3"]
    table = [line[:4] + line[7:16:4] for line in csv.reader((out / "tables" / "mine.csv").read_text().splitlines())]
    assert table == [
        ["Model", "Weights", "Context", "Acc", "Steps 2-3", "Kept", "Empty"],
        ["Ours", "trained here", "memory", "75.0000", "100.0000", "66.6667", ""],
        ["Wiped", "trained here", "none", "25.0000", "0.0000", "0.0000", ""],
        ["Stock", "as given", "full", "100.0000", "100.0000", "100.0000", ""],
    ]
    assert result.out == (out / "tables" / "mine.md").read_text() and " 66.7 |" in result.out
    latex = (out / "tables" / "mine.tex").read_text()
    assert "75.0 [2.3, 99.7] &" in latex and r"50\% of R\&D" in latex and "SMOKE" not in latex
    assert results["steps"][rows[0]["training"]]["machine"]["device"] in latex


def test_scores_do_not_outlive_their_model(sweep, out):
    shutil.rmtree(next(out.glob("steps/train-*/output")))
    result = sweep()
    assert result.code == 2 and "holds scores of a model that is gone" in result.err


def test_a_failed_step_is_named_and_stops_the_sweep(sweep, tmp_path):
    result = sweep(rows=[{"name": "Ours"}, STOCK | {"eval": {"context": "memory", "stock": True}}])
    assert result.code == 2 and "The step \"Score 'Stock' on mtif\" failed" in result.err
    assert "needs a model with a memory" in result.err and not list(tmp_path.glob("out/steps/train-*"))


def test_two_sweeps_never_work_on_one_step(sweep, tmp_path):
    (step,) = json.loads(sweep("--dry_run", "--json", rows=[STOCK]).out)
    (folder := Path(step["folder"])).mkdir(parents=True)
    shutil.copy(FIXTURES / "v1" / "sweep" / "out" / "camvr_sweeps.json", tmp_path / "out")
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "another sweep is at this step" in sweep(rows=[STOCK]).err
    assert sweep(rows=[STOCK]).code == 0


def test_v1_sweep_folder_is_reused_but_for_its_retired_training_and_its_table_still_prints(camvr, tmp_path):
    """It holds the records and results of its steps, and no weights: nothing can be run again unnoticed."""
    v1 = shutil.copytree(FIXTURES / "v1", tmp_path / "v1") / "sweep"
    stored, before = read_json(v1 / "out" / "tables" / "sweep.json"), stamps(v1 / "out")
    command = ("sweep", "--config", v1 / "sweep.yaml", "--data", v1, "--out", v1 / "out", "--json")
    assert_refused(camvr(*command), "memory_warmup_steps is no longer a setting")
    assert stamps(v1 / "out") == before
    values = yaml.safe_load((v1 / "sweep.yaml").read_text())
    (v1 / "sweep.yaml").write_text(yaml.safe_dump(values | {"rows": values["rows"][1:]}))
    result = camvr(*command)
    assert result.err.count("(already done)") == 1 and json.loads(result.out)["rows"] == stored["rows"][1:]
    assert format_results(stored, "csv").splitlines()[1] == "Ours,trained here,memory,50.0000,,,2"
