"""Steps that another camvr made."""

import json
import shutil

import pytest

from camvr.experiments import Sweep, run_sweep
from camvr.experiments.versions import code_digest
from camvr.plumbing.files import read_json, write_json
from tests.experiments.sweeps import STOCK, stamps, write_sweep
from tests.helpers import ROOT, assert_refused

OURS = {"name": "Ours"}


@pytest.fixture(scope="module")
def finished(stand_ins, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    run_sweep(
        Sweep.load(write_sweep(folder, recipe=str(ROOT / "recipes/configs/smoke.yaml"))), stand_ins, folder / "out"
    )
    return folder / "out"


@pytest.fixture
def out(finished, tmp_path):
    """As an earlier state of the code left it."""
    out = shutil.copytree(finished, tmp_path / "out")
    for path in out.rglob("step.json"):
        write_json(path, read_json(path) | {"code": "earlier"})
    return out


@pytest.fixture
def sweep(camvr, stand_ins, tmp_path):
    def run(*flags, rows=(OURS,)):
        config = write_sweep(tmp_path, rows=list(rows))
        return camvr("sweep", "--config", config, "--data", stand_ins, "--out", tmp_path / "out", "--json", *flags)

    return run


def version_notes(result):
    assert result.code == 0, result.err
    return " ".join(note for note in json.loads(result.out)["notes"] if note.startswith("Made by"))


def test_a_finished_sweep_opens_and_says_who_made_it(sweep, out):
    before, result = stamps(out / "steps"), sweep()
    assert "(code earlier), and not by this camvr: Train 'Ours'; Score 'Ours' on mtif." in version_notes(result)
    assert "--other_version rescore" in result.err and stamps(out / "steps") == before


def test_versions_are_mixed_only_on_request(sweep, out):
    for flags in ((), ("--dry_run",)):
        assert_refused(sweep(*flags, rows=[OURS, STOCK]), "different versions", "Train 'Ours'", "--other_version")
    notes = version_notes(sweep("--other_version", "keep", rows=[OURS, STOCK]))
    assert "Score 'Ours'" in notes and "Stock" not in notes
    assert_refused(sweep(rows=[OURS, STOCK]), "different versions")


def test_another_version_number_counts(sweep, finished, tmp_path, monkeypatch):
    shutil.copytree(finished, tmp_path / "out")
    assert not version_notes(sweep())
    monkeypatch.setattr("camvr.__version__", "99.0")
    assert_refused(sweep(rows=[OURS, STOCK]), "different versions")


def test_rescoring_keeps_the_training_and_the_earlier_scores(sweep, out):
    (training,), (scores,) = out.glob("steps/train-*/output"), out.glob("steps/train-*/eval-*/output/metrics.json")
    weights, earlier = stamps(training), scores.stat().st_mtime_ns
    assert [step["state"] for step in json.loads(sweep("--other_version", "rescore", "--dry_run").out)] == [
        "done",
        "to do",
    ]
    assert version_notes(sweep("--other_version", "rescore")).endswith(": Train 'Ours'.")
    assert stamps(training) == weights and scores.stat().st_mtime_ns > earlier
    assert (scores.parents[1] / "earlier-output-1" / scores.name).stat().st_mtime_ns == earlier
    assert sweep().err.count("(already done)") == 2


def test_a_stopped_step_stays_that_of_the_camvr_that_began_it(sweep, out):
    next(out.glob("steps/train-*/eval-*/output/metrics.json")).unlink()
    assert_refused(sweep(), "different versions")
    assert "Score 'Ours'" in version_notes(sweep("--other_version", "keep"))


@pytest.mark.parametrize(
    ("name", "text", "changed"),
    [
        ("modules/a.py", '"""Words."""\n\nx = (1)  # more words\n', []),
        ("serving/a.py", "x = 2", []),
        ("metrics/a.py", "x = 2", ["eval"]),
        ("experiments/cost.py", "x = 2", ["cost"]),
        ("modules/a.py", "x = 2", ["train", "eval", "cost"]),
        ("dialogue/shipped/a.safetensors", "x = 2", ["train", "eval", "cost"]),
    ],
)
def test_only_code_that_a_step_may_run_counts(tmp_path, name, text, changed):
    for package, own in (("one", "x = 1"), ("two", text)):
        (path := tmp_path / package / name).parent.mkdir(parents=True)
        path.write_text(own)
    kinds = ("train", "eval", "cost")
    assert [one for one in kinds if code_digest(one, tmp_path / "one") != code_digest(one, tmp_path / "two")] == changed
