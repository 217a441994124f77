import json
import subprocess
import sys

import pytest

from camvr.data.formats.composed import READERS
from camvr.metrics.tasks.composed import SCORERS
from tests.helpers import assert_refused, shared_data


def load(path):
    return json.loads(path.read_text())


def save(path, value):
    path.write_text(json.dumps(value))
    return path


def values(result):
    assert result.code == 0, result.err
    return {name: groups["all"]["value"] for name, groups in json.loads(result.out)["metrics"].items()}


def placed(target, others, place):
    others = [name for name in others if name != target]
    return [*others[:place], target, *others[place:]]


@pytest.mark.parametrize("case", ["example_submission", "synthetic"])
def test_circo_equals_the_official_evaluator(camvr, tmp_path, case):
    oracle, circo = load(shared_data("oracles") / "circo.json")[case], shared_data("circo")
    path = circo / "submission_examples/submission_val.json"
    if case == "synthetic":
        path = save(tmp_path / "s.json", oracle["predictions"])
    result = camvr("score", path, "--task", "circo", "--annotations", circo / "annotations/val.json", "--json")
    expected = {f"{name}@{k}": value for name in ("map", "recall") for k, value in oracle[f"{name}_at"].items()}
    assert values(result) == pytest.approx(expected, abs=1e-12)
    aspects = {name: one["value"] for name, one in json.loads(result.out)["by_kind"]["map@10"].items()}
    assert aspects == pytest.approx(oracle["semantic_map_at_10"], abs=1e-12)


@pytest.mark.parametrize(
    ("task", "annotations", "example", "name"),
    [
        ("circo", "annotations/test.json", "submission_examples/submission_test.json", "submission.json"),
        ("cirr", "captions/cap.rc2.test1.json", "test1_pred_ranks_recall_subset.json", "submission.recall_subset.json"),
    ],
)
def test_an_official_example_is_read_and_written_back_the_same(camvr, task, annotations, example, name):
    annotations, example = shared_data(task) / annotations, shared_data(task) / example
    (split,), scorer = READERS[task].read(annotations), SCORERS[task]
    assert scorer.submissions(split, scorer.read_submission(example, split))[name] == load(example)
    assert_refused(camvr("score", example, "--task", task, "--annotations", annotations), "nothing to score")


def test_cirr(camvr, tmp_path):
    rows = load(shared_data("cirr") / "captions/cap.rc2.val.json")[:60]
    annotations = save(tmp_path / "cap.json", rows)
    whole, subset = {"version": "rc2", "metric": "recall"}, {"version": "rc2", "metric": "recall_subset"}
    for number, row in enumerate(rows):
        members = [name for name in row["img_set"]["members"] if name != row["reference"]]
        whole[row["pairid"]] = placed(row["target_hard"], map(str, range(60)), number)[:50]
        subset[row["pairid"]] = placed(row["target_hard"], members, number % 5)[:3]
    one = save(tmp_path / "submission.recall.json", whole)
    save(tmp_path / "submission.recall_subset.json", subset)
    command = ("--task", "cirr", "--annotations", annotations, "--json")
    expected = {f"recall@{k}": k / 60 for k in (1, 5, 10, 50)}
    assert values(camvr("score", one, *command)) == pytest.approx(expected)
    expected |= {f"recall_subset@{k}": k / 5 for k in (1, 2, 3)}
    assert values(camvr("score", tmp_path, *command)) == pytest.approx(expected)
    save(one, whole | {row["pairid"]: [f"{row['target_hard']}.png"] for row in rows})
    assert_refused(camvr("score", one, *command), "names no picture", ".png")
    save(one, whole | {rows[0]["pairid"]: [rows[0]["reference"]]})
    assert_refused(camvr("score", one, *command), "its own reference")
    assert_refused(camvr("score", save(one, whole | {"metric": []}), *command), '"metric"')


def test_fashioniq_averages_categories_and_not_queries(camvr, tmp_path):
    for category, count, place in (("dress", 10, 9), ("shirt", 20, 10), ("toptee", 70, 50)):
        rows = load(shared_data("fashioniq") / f"captions/cap.{category}.val.json")[:count]
        save(tmp_path / f"cap.{category}.val.json", rows)
        ranked = [row | {"ranking": placed(row["target"], map(str, range(50)), place)} for row in rows]
        path = save(tmp_path / f"{category}.val.pred.json", ranked)
    command = ("--task", "fashioniq", "--annotations", tmp_path)
    assert values(camvr("score", tmp_path, *command, "--json")) == pytest.approx(
        {"recall@10": 1 / 3, "recall@50": 2 / 3}
    )
    table = camvr("score", tmp_path, *command).out
    assert "toptee" in table and "over queries" in table and "turns" not in table
    assert_refused(camvr("score", path, *command), "3 submission files")
    save(path, ranked[::-1])
    assert_refused(camvr("score", tmp_path, *command), "toptee.val.pred.json:1", "order")


def test_genecis(camvr, tmp_path):
    path = save(tmp_path / "s.json", {row: placed(0, range(10), row % 10) for row in range(300)})
    command = ("--task", "genecis", "--annotations", shared_data("genecis") / "focus_attribute.json", "--json")
    result = camvr("score", path, *command)
    assert values(result) == pytest.approx({"recall@1": 0.1, "recall@2": 0.2, "recall@3": 0.3})
    summary, error = json.loads(result.out)["metrics"]["recall@3"]["all"], 1.96 * (0.3 * 0.7 / 300) ** 0.5
    assert (summary["low"], summary["high"]) == pytest.approx((0.3 - error, 0.3 + error), abs=0.01)
    other = save(tmp_path / "submission.change_object.json", load(path))
    assert_refused(camvr("score", other, *command), "another task")
    assert_refused(camvr("score", save(path, load(path) | {"4": [10]}), *command), "'4'", "from 0 to 9")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"3": [1, "1"]}, "lists 1 twice"),
        ({"3": 5}, "must be a list"),
        ({"3": ["n/a"]}, "query '3': an image id is"),
        ({"999": []}, "'999'"),
        ({"3": None}, "lacks 1"),
    ],
)
def test_bad_submissions(camvr, tmp_path, change, message):
    circo = shared_data("circo")
    lists = load(circo / "submission_examples/submission_val.json") | change
    path = save(tmp_path / "s.json", {key: value for key, value in lists.items() if value is not None})
    assert_refused(camvr("score", path, "--task", "circo", "--annotations", circo / "annotations/val.json"), message)


def test_scoring_needs_no_torch_and_eval_keeps_its_tasks(camvr):
    code = "import sys, camvr.cli, camvr.metrics.tasks.composed; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert_refused(camvr("eval", "--model", "m", "--data", "d", "--out", "o", "--task", "circo"), "invalid choice")
