import csv
import io
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from camvr.metrics.comparison import compare
from camvr.metrics.measured import Item, Measured
from camvr.metrics.runs import Results, open_runs
from camvr.plumbing.files import read_json, write_json
from camvr.reports import write_page
from tests.helpers import FIXTURES, assert_refused
from tests.reports.made_up import Page, answered, evaluation, predictions_file

BASE, BETTER = answered("1000", "110"), answered("1101", "111")


def compared(camvr, *words):
    result = camvr("compare", *words, "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)


def spice(rows, value, **details):
    items = [Item(row, value) for row in rows]
    return {"spice": Measured({"spice": items}, {"spice_object": items[:2]}, details, "spice is made up.")}


def test_the_interval_agrees_with_the_paired_normal_approximation(tmp_path):
    """Runs mostly agree, and so do a dialogue's turns: ignoring either would miss the width by far."""
    rng = np.random.default_rng(1)
    first = rng.random(300) < 0.5
    second = np.where(rng.random(300) < 0.15, rng.random(300) < 0.8, first)
    rows = [answered(*(str(int(right)) * 3 for right in own), kind=None, depends_on=()) for own in (first, second)]
    runs = {"a": Results(tmp_path, rows[0], {}), "b": Results(tmp_path, rows[1][::-1], {})}
    found = compare(runs, ["acc"], buckets="9")["differences"]["b"]["metrics"]["acc"]["all"]
    gaps = second.astype(float) - first
    margin = 1.96 * gaps.std(ddof=1) / len(gaps) ** 0.5
    assert found["value"] == pytest.approx(gaps.mean()) and found["n"] == 900
    assert [found["low"], found["high"]] == pytest.approx(gaps.mean() + np.array([-margin, margin]), abs=0.15 * margin)


def test_every_bucket_and_section_has_its_difference_from_the_first_run(camvr, tmp_path):
    found = compared(camvr, evaluation(tmp_path / "a", BASE), predictions_file(tmp_path / "b.jsonl", BETTER))
    gaps = {
        section: {group: summary["value"] for group, summary in by_metric["acc"].items()}
        for section, by_metric in found["differences"]["b"].items()
        if by_metric
    }
    assert gaps == {
        "metrics": {"all": 3 / 7, "turn_1": 0, "turn_2_3": 2 / 4, "turn_4_plus": 1, "dependent": 3 / 5},
        "by_kind": {"later": 3 / 5, "opening": 0},
        "by_distance": {"1": 1 / 2, "2": 1 / 2, "3-4": 1},
        "by_turn": {"1": 0, "2": 1 / 2, "3": 1 / 2, "4": 1},
    }
    assert found["baseline"] == "a" and list(found["differences"]) == ["b"] and found["warnings"] == []


def test_tables_show_the_differences(camvr, tmp_path):
    runs = (f"new={evaluation(tmp_path / 'a', BETTER)}", f"old={evaluation(tmp_path / 'b', BASE)}")
    header, row = camvr("compare", *runs, "--by", "kind").out.splitlines()[:2]
    assert header.split()[3:] == ["new", "old", "old", "vs", "new"] and " -60.0 [" in row
    rows = list(csv.DictReader(io.StringIO(camvr("compare", *runs, "--format", "csv").out)))
    assert [row["difference"] for row in rows if row["turns"] == "dependent"] == ["", "-60.0000"]


def test_kept_values_are_reused_and_the_others_are_measured(camvr, tmp_path):
    """Measured again, these would not be 0.25 and 0.75."""
    a = evaluation(tmp_path / "a", BASE, measured=spice(BASE, 0.25), buckets="1-2,3+")
    b = evaluation(tmp_path / "b", BETTER, measured=spice(BETTER, 0.75))
    found = compared(camvr, a, b)
    gaps = found["differences"]["b"]
    assert list(gaps["metrics"]) == ["spice"] and gaps["metrics"]["spice"]["turn_3_plus"]["value"] == 0.5
    assert gaps["parts"]["spice_object"]["all"] == {"value": 0.5, "low": None, "high": None, "n": 2}
    assert found["runs"]["a"]["notes"] == ["spice is made up."]
    other = compared(camvr, a, b, "--metrics", "acc")["runs"]["a"]
    assert other["metrics"]["acc"]["all"]["value"] == 3 / 7 and not other["parts"]
    assert [note.split()[0] for note in other["notes"]] == ["acc"]
    assert_refused(camvr("compare", a, b, "--spice_jars", tmp_path / "nowhere"), "nowhere")


def test_a_folder_from_before_items_were_kept(camvr):
    old = FIXTURES / "v1" / "evaluation"
    found = compared(camvr, old, f"again={old / 'predictions.jsonl'}")
    assert list(found["runs"]["evaluation"]["by_turn"]["acc"]) == ["1", "2"]
    assert found["runs"]["evaluation"]["run"]["data_digest"] == "250c22a71f0491c6"


def test_a_benchmarks_metrics_stand_side_by_side(camvr, tmp_path):
    runs = [evaluation(tmp_path / name, BASE, official={"mean_rank": rank}) for name, rank in (("a", 3), ("b", 5))]
    out = camvr("compare", *runs).out
    assert " ".join(out.splitlines()[1].split()) == "mean_rank all 9 3.00 5.00 -"
    assert "no paired difference" in out


def test_differences_of_method_are_warned_of(camvr, tmp_path):
    a = evaluation(tmp_path / "a", BASE, measured=spice(BASE, 0, parser="one", version=1, empty=3))
    rows = [replace(BASE[0], kind="other"), *BASE[1:]]
    other = {"history": "gold", "decoding": "beam", "model": "another"}
    b = evaluation(tmp_path / "b", rows, measured=spice(rows, 0, parser="two", version=2, empty=4), **other)
    assert compared(camvr, a, b)["warnings"] == [
        "The runs differ in history: 'a' has self; 'b' has gold.",
        "The runs differ in decoding: 'a' has greedy, at most 8 tokens; 'b' has beam.",
        "The runs differ in spice parser: 'a' has one; 'b' has two.",
        "The runs differ in spice version: 'a' has 1; 'b' has 2.",
        "'a' and 'b' differ in kind on 1 of 7 turns.",
    ]
    result = camvr("compare", a, b, "--out", tmp_path / "r.html")
    assert result.err.count("Warning:") == (tmp_path / "r.html").read_text().count('class="warning') == 5


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (BASE[:-1], "'b' lacks 1 of the 7 turns of 'a', such as turn 3 of 'd1'"),
        (answered("1000", "110", "1"), "'a' lacks 1 of the 8 turns of 'b', such as turn 1 of 'd2'"),
        ([*BASE[:-1], replace(BASE[-1], references=["pink"])], "references on 1 of 7 turns, such as turn 3 of 'd1'"),
    ],
)
def test_runs_on_other_data_are_refused(camvr, tmp_path, rows, message):
    runs = (evaluation(tmp_path / "a", BASE), predictions_file(tmp_path / "b.jsonl", rows))
    assert_refused(camvr("compare", *runs, "--out", tmp_path / "r.html"), message)
    assert not (tmp_path / "r.html").exists()


def test_other_mistakes_are_refused(camvr, tmp_path):
    run = evaluation(tmp_path / "a", BASE)
    assert_refused(camvr("compare", run, run), "Two runs are called 'a'")
    assert_refused(camvr("compare", run, tmp_path), "not a finished evaluation")
    assert_refused(camvr("compare", run, tmp_path / "absent"), "absent", "cannot be read")
    assert_refused(camvr("compare", run, "--metrics", "cidre"), "Did you mean 'cider'")
    assert_refused(camvr("compare", run, "--out", run / "items.jsonl"), "overwrites nothing")
    lines = (run / "items.jsonl").read_text().splitlines()
    for damaged in (lines[1:], [*lines, lines[0]], [lines[0].replace("1.0", '"x"'), *lines[1:]]):
        (run / "items.jsonl").write_text("\n".join(damaged))
        assert_refused(camvr("compare", run), "items.jsonl", "Delete it")


def test_runs_are_named_by_as_much_of_their_path_as_differs(tmp_path):
    folders = [evaluation(tmp_path / name, BASE) for name in ("s1/eval", "s2/eval", "lr=0.1", "bare")]
    words = [*folders[:3], folders[3] / "predictions.jsonl", f"mine={folders[2]}"]
    assert list(open_runs(list(map(str, words)))) == ["s1/eval", "s2/eval", "lr=0.1", "bare", "mine"]


def test_reports_and_ratings_import_no_torch(tmp_path):
    code = (
        "import sys, camvr.cli, camvr.ratings; "
        "sys.exit(camvr.cli.main(sys.argv[1:]) or not {'torch', 'transformers'}.isdisjoint(sys.modules))"
    )
    command = ["compare", FIXTURES / "v1" / "evaluation", "--metrics", "acc", "--out", tmp_path / "r.html"]
    subprocess.run([sys.executable, "-c", code, *command], check=True, capture_output=True)
    assert "Focus map" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("change", ["predictions", "rules"])
def test_scores_that_no_longer_hold_are_measured_afresh(camvr, tmp_path, change):
    stored = {"acc": Measured({"acc": [Item(row, 0.25) for row in BASE]})}
    run = evaluation(tmp_path / "a", BASE, measured=stored, official={"mrr": 0.5})
    if change == "predictions":
        predictions_file(run / "predictions.jsonl", BETTER)
    else:
        write_json(run / "metrics.json", read_json(run / "metrics.json") | {"scoring_version": 1})
    found = compared(camvr, run)["runs"]["a"]
    assert list(found["metrics"]) == ["acc"] and "scored afresh" in found["notes"][0] and "mrr" in found["notes"][1]
    assert found["metrics"]["acc"]["all"]["value"] == (6 / 7 if change == "predictions" else 3 / 7)
    write_page(tmp_path / "r.html", "Report", {"a": Results.load(run)})
    assert found["notes"][0] in Page(tmp_path / "r.html").texts


def test_other_pictures_are_warned_of(camvr, tmp_path):
    runs = [evaluation(tmp_path / name, BASE, pictures_digest=name * 2) for name in "ab"]
    assert compared(camvr, *runs)["warnings"] == ["The runs differ in pictures_digest: 'a' has aa; 'b' has bb."]
