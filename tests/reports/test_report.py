import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save_file

from camvr.data import read_dialogues
from camvr.evaluation.run import write_report
from camvr.metrics.measured import Item, Measured
from camvr.metrics.runs import Results
from camvr.metrics.scores import measure
from tests.helpers import FIXTURES
from tests.reports.made_up import MARKUP, Page, answered, evaluation


@pytest.fixture
def report(camvr, tmp_path):
    def write(*words):
        (out := tmp_path / "report.html").unlink(missing_ok=True)
        result = camvr("compare", *words, "--out", out)
        assert result.code == 0, result.err
        return Page(out)

    return write


def test_everybodys_text_stays_text_and_nothing_is_fetched(report, tmp_path):
    fields = dict.fromkeys(("dialogue_id", "question", "prediction", "caption", "kind"), MARKUP)
    run = evaluation(tmp_path / "a", answered("1", **fields, references=[MARKUP], image=[MARKUP]), model=MARKUP)
    name = MARKUP.replace("=", "")
    page = report(f"{name}={run}", f"other={run}")
    assert page.texts.count(MARKUP) == 6 and name in page.texts  # id, caption, question, reference, kind and model
    assert page.texts.count(f"✓ {MARKUP}") == 2 and not page.all("script") and not page.all("img")
    assert all(link["href"].startswith("#") for link in page.all("a"))
    assert any(meta.get("content", "").startswith("default-src 'none';") for meta in page.all("meta"))


def test_curves_put_each_score_and_interval_at_its_height(report, tmp_path):
    page = report(evaluation(tmp_path / "a", answered("110", "100", depends_on=(), kind=None)), "--buckets", "9")
    zero, *_, hundred = [float(path["d"].split()[1].split("H")[0]) for path in page.all("path") if "H" in path["d"]]
    heights = [100 * (zero - float(circle["cy"])) / (zero - hundred) for circle in page.all("circle")]
    assert zero > hundred and heights == [100, 50, 0] and "100" in page.texts
    ends = next(path["d"].split()[1].split("V") for path in page.all("path") if path["class"] == "interval")
    assert [100 * (zero - float(end)) / (zero - hundred) for end in ends] == pytest.approx([34.2, 100], abs=0.1)


def test_the_page_has_each_section_and_each_runs_settings(report, tmp_path):
    a = evaluation(tmp_path / "a", answered("100"), official={"mrr": 0.625}, backbone_revision="rev-a")
    texts = report(a, evaluation(tmp_path / "b", answered("111"), backbone_revision="rev-b")).texts
    assert {"62.5", "b vs a", "+66.7", "later", "turns back", "✗ blue", "1/3", "3/3"} <= set(texts)
    assert {"rev-a", "rev-b", "some/model", "abc123", "greedy, at most 8 tokens"} <= set(texts)


def test_free_text_is_not_marked_wrong(report, tmp_path):
    rows = answered("0")
    texts = report(evaluation(tmp_path / "a", rows, measured={"cider": Measured({"cider": [Item(rows[0], 1)]})})).texts
    assert "blue" in texts and "✗ blue" not in texts


def test_each_run_shows_its_own_focus_map_for_that_dialogue(report, tmp_path, pictures):
    rows = answered("1", "1", image=[str(pictures[0])])
    runs = [evaluation(tmp_path / "a", rows), evaluation(tmp_path / "b", rows[::-1])]
    for run, index, focus in zip(runs, (0, 1), ([[0.9, 0.2]], [[0.4], [0.5]]), strict=True):
        (run / "focus").mkdir()
        save_file({"1": np.array(focus, np.float32)}, run / "focus" / f"{index}.safetensors")
    page = report(*runs)
    veils = [base64.b64decode(img["src"].split(",")[1]) for img in page.all("img") if img["alt"] == "Focus map"]
    assert [(np.array(Image.open(io.BytesIO(veil)))[..., 1] > 0).tolist() for veil in veils] == [[[0, 1]], [[1], [0]]]
    assert page.texts.index("0.200 to 0.900") < page.texts.index("0.400 to 0.500") < page.texts.index("d1")


def test_a_picture_that_moved_is_named_and_can_be_found_again(report, tmp_path, pictures):
    run = evaluation(tmp_path / "runs" / "a", answered("11", image=["data/scene.png"]))
    (tmp_path / "data").mkdir()
    shutil.copy(pictures[0], tmp_path / "data" / "scene.png")
    assert len(report(run).all("img")) == 1
    (tmp_path / "data").rename(tmp_path / "moved")
    page = report(run)
    assert not page.all("img") and any("'data/scene.png' was not found" in text for text in page.texts)
    assert len(report(run, "--images", tmp_path / "moved").all("img")) == 1


def test_the_page_is_bounded_and_says_what_it_leaves_out(report, tmp_path, pictures, monkeypatch):
    monkeypatch.setattr("camvr.reports.samples._PICTURE_BYTES", 3000)
    rows = answered("1" * 43, *["1"] * 29, prediction="long " * 2000, image=[str(pictures[0])])
    page = report(evaluation(tmp_path / "a", rows))
    text = " ".join(page.texts)
    assert "The first 24 of 30" in text and "not shown: 3." in text and "A picture is left out" in text
    assert "d23" in page.texts and "d24" not in page.texts and 0 < len(page.all("img")) < 5
    assert (tmp_path / "report.html").stat().st_size < 100_000


def test_dialogues_tell_where_an_old_runs_pictures_are(tmp_path):
    run = Results.load(shutil.copytree(FIXTURES / "v1" / "evaluation", tmp_path / "run"))
    dialogues = read_dialogues(FIXTURES / "v1" / "dialogues.jsonl")
    write_report(tmp_path / "one.html", "One", dialogues, {"a": run}, ["A note."])
    write_report(tmp_path / "two.html", "Two", dialogues, {"a": run, "b": run})
    one, two = Page(tmp_path / "one.html"), Page(tmp_path / "two.html")
    assert "A note." in one.texts and len(one.all("img")) == 3
    assert "b vs a" in two.texts and len(two.all("img")) == 5 and two.all("svg")


def test_a_turn_that_was_not_asked_shows_its_evidence(report, tmp_path):
    fields = {"prediction": "", "reply_failure": "not_asked", "depends_on": [1, 2], "evidence_shares": [1, 0.5]}
    rows = answered("111", past_tokens=42, **fields)[2:]
    texts = report(evaluation(tmp_path / "a", rows, measured=measure(rows, ["evidence"]))).texts
    assert {"evidence 75% (turn 1: 100%, turn 2: 50%)", "past tokens: 42"} <= set(texts) and "(no answer)" not in texts
