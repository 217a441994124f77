import csv
import io
import json
import shutil
from collections import Counter
from types import SimpleNamespace

import pytest

from camvr.ratings.merge import ordinal_alpha
from tests.helpers import FIXTURES, assert_refused
from tests.reports.made_up import MARKUP, Page, answered, evaluation, predictions_file

V1 = FIXTURES / "v1" / "ratings"
SYSTEMS = {"ours-7b": "apple", "stock-7b": "pear", "hosted-api": "plum"}  # and what each always answers


@pytest.fixture
def sample(camvr, tmp_path, pictures):
    runs = [
        evaluation(
            tmp_path / name, answered(*["11"] * 60, prediction=said, image=[str(pictures[0])]), model=f"hub/{name}"
        )
        for name, said in SYSTEMS.items()
    ]

    def run(name, *flags):
        page, key = tmp_path / f"{name}.html", tmp_path / f"{name}.json"
        result = camvr("ratings", "sample", *runs, "--out", page, "--key", key, *flags)
        assert result.code == 0 and not result.err, result.err
        content = next(json.loads(text) for text in Page(page).texts if text.startswith('{"dialogues"'))
        return SimpleNamespace(html=page.read_text(), content=content, key=json.loads(key.read_text()))

    return run


def test_the_systems_are_hidden_and_shuffled_and_the_key_undoes_it(sample, tmp_path, pictures):
    study = sample("study")
    for secret in (*SYSTEMS, "hub/", "abc123", str(tmp_path), pictures[0].name, '"seed"', '"red"'):
        assert secret not in study.html
    for shown, entry in zip(study.content["dialogues"], study.key["dialogues"], strict=True):
        assert [turn["answers"] for turn in shown["turns"]] == [[SYSTEMS[name] for name in entry["order"]]] * 2
        assert shown["turns"][1]["question"] == f"Question 2 of dialogue {entry['id'][1:]}?"
        assert len(shown["pictures"]) == 1 and shown["turns"][1]["pictures"] == [0]
    orders = Counter(tuple(entry["order"]) for entry in study.key["dialogues"])
    assert len(orders) == 6 and orders.total() == 60 and max(orders.values()) < 25


def test_the_seed_decides_the_study(sample):
    first, again, other = (
        sample(name, "--dialogues", 5, "--seed", seed) for name, seed in zip("abc", "112", strict=True)
    )
    ids = [{entry["id"] for entry in study.key["dialogues"]} for study in (first, other)]
    assert first == again and len(ids[0]) == 5 and ids[0] != ids[1] and first.key["study"] != other.key["study"]


def test_sampling_warns_of_what_would_spoil_the_ratings(camvr, tmp_path):
    qwen = evaluation(tmp_path / "qwen", answered("11", prediction=f"I am Qwen. {MARKUP}"))
    gold = evaluation(tmp_path / "other", answered("11"), history="gold")
    err = camvr("ratings", "sample", qwen, gold, "--out", tmp_path / "p.html", "--key", tmp_path / "k.json").err
    assert "'qwen' says its own name in 2" in err and "'other' was given the references" in err
    assert len(Page(tmp_path / "p.html").all("script")) == 2  # the content and the program


def test_a_study_that_cannot_be_made_leaves_no_file(camvr, tmp_path):
    a, b = (predictions_file(tmp_path / f"{name}.jsonl", answered("11", image=["gone.png"])) for name in "ab")
    short = predictions_file(tmp_path / "c.jsonl", answered("1"))
    page, key = tmp_path / "out" / "page.html", tmp_path / "out" / "key.json"
    assert_refused(camvr("ratings", "sample", a, b, "--out", page, "--key", key), "gone.png", "--images")
    assert_refused(camvr("ratings", "sample", a, "--out", page, "--key", key), "2 to 26 runs")
    assert_refused(camvr("ratings", "sample", a, short, "--out", page, "--key", key), "lacks 1 of the 2 turns")
    assert_refused(camvr("ratings", "sample", a, b, "--out", page, "--key", page), "the same file")
    assert_refused(camvr("ratings", "sample", a, b, "--out", page, "--key", a), "overwrites nothing", "--key")
    assert not page.parent.exists()


def test_alpha_equals_the_krippendorff_packages():
    """Four raters and twelve units, with gaps. Its version 0.9.0 gives this for `level_of_measurement="ordinal"`."""
    raters = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    units = [[int(point) for point in unit if point != "."] for unit in zip(*raters, strict=True)]
    assert ordinal_alpha(units) == pytest.approx(0.8153875037548814)
    assert ordinal_alpha([[3, 3], [3, 3, 3], [1]]) is None and ordinal_alpha([[1], [5]]) is None


def merge(camvr, folder, *flags):
    return camvr(
        "ratings", "merge", folder / "rater-1.json", folder / "rater-2.json", "--key", folder / "key.json", *flags
    )


def test_v1_files_merge_to_the_values_worked_out_by_hand(camvr):
    merged = json.loads(merge(camvr, V1, "--json").out)
    x, y = (merged["systems"][f"synthetic-{name}"]["coherence"] for name in "xy")
    # Two dialogues: the interval spans most of the scale.
    assert x == pytest.approx({"value": (4.5 + 4 + 4) / 3, "low": 1.949, "high": 4.916, "n": 3}, abs=1e-3)
    assert y == pytest.approx({"value": (1 + 2 + 3) / 3, "low": 1.008, "high": 4.928, "n": 3}, abs=1e-3)
    assert merged["differences"]["synthetic-y"]["coherence"]["value"] == pytest.approx((-3.5 - 2 + 0) / 3)
    agreement = merged["agreement"]
    assert agreement["coherence"] == {"alpha": ordinal_alpha([[1, 1], [5, 4], [2, 2], [4, 4], [3, 5]]), "n": 5}
    assert agreement["correctness"] == {"alpha": 1, "n": 6} and agreement["overall"] == {"alpha": None, "n": 0}
    assert merged["raters"]["synthetic rater 2"] == {"rated": 17, "unrated": 7}


def test_merged_tables(camvr):
    lines = [" ".join(line.split()) for line in merge(camvr, V1).out.splitlines()]
    assert lines[1].startswith("synthetic-x 4.17 [1.95, 4.92] 4.00") and lines[4].endswith(" 1.00 - -")
    assert lines[3].startswith("synthetic-y vs synthetic-x -1.83") and lines[-1].endswith("left 7 unrated.")
    result = merge(camvr, V1, "--format", "csv")
    row = list(csv.DictReader(io.StringIO(result.out)))[5]
    assert [float(row[key]) for key in ("value", "difference", "alpha")] == [2, -2, 1] and "7 unrated" in result.err


@pytest.fixture
def edited(tmp_path):
    def edit(old, new, name="rater-2.json"):
        path = shutil.copytree(V1, tmp_path / "study") / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))
        return path.parent

    return edit


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("study-synthetic", "study-other", "is from the study 'study-other'"),
        ("synthetic rater 2", " Synthetic  Rater 1", "both from the rater"),
        ('"synthetic rater 2"', '" "', "'rater' is missing"),
        ('"format_version": 1', '"format_version": 2', "upgrade"),
        ('"coherence": 1', '"coherence": 0', "(rating 1): 'coherence' must be a whole number from 1 to 5"),
        ('"coherence": 1', '"coherence": 3.5', "not '3.5'"),
        ('"coherence": 1', '"coherence": true', "'coherence' must be"),
        ('"coherence": 1', '"coherense": 1', "Did you mean 'coherence'"),
        ('"system": "B"', '"system": "C"', "the study has no turn"),
        ('"system": "B"', '"system": "A"', "a second time"),
        (" ]\n}", "", "not valid JSON"),
    ],
)
def test_a_faulty_raters_file_is_refused(camvr, edited, old, new, message):
    assert_refused(merge(camvr, edited(old, new)), "rater-2.json", message)


@pytest.mark.parametrize("spelling", ['"1"', "1.0"])
def test_a_rating_may_come_back_from_a_data_frame(camvr, edited, spelling):
    assert merge(camvr, edited('"coherence": 1', f'"coherence": {spelling}')).out == merge(camvr, V1).out


def test_the_key_names_the_baseline(camvr, edited):
    merged = json.loads(
        merge(camvr, edited('"baseline": "synthetic-x"', '"baseline": "synthetic-y"', "key.json"), "--json").out
    )
    assert merged["differences"]["synthetic-x"]["correctness"]["value"] == 2


def test_the_key_and_a_raters_file_are_not_taken_for_each_other(camvr):
    assert_refused(camvr("ratings", "merge", V1 / "key.json", "--key", V1 / "key.json"), "not a rater's file")
    assert_refused(camvr("ratings", "merge", V1 / "rater-1.json", "--key", V1 / "rater-2.json"), "not a study's key")
