import json
import shutil
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image
from transformers import AutoProcessor, CLIPModel

from camvr.encoders import tiny
from tests.evaluation.composed import layouts
from tests.evaluation.composed.layouts import QUERIES, load
from tests.helpers import TINY, assert_refused, write_lines
from tests.retrieval.stand_in_server import StandInServer, completion, error, reasoned

NAMES = [f"{number}.png" for number in range(8)]


@pytest.fixture
def server():
    with StandInServer() as server:
        yield server


@pytest.fixture
def run(camvr, tmp_path, server):
    def run(task, annotations, *more, out="out", local=False):
        reasoner = ("--reasoner", TINY) if local else ("--reasoner", "any", "--endpoint", server.url, "--retries", 0)
        paths = ("--annotations", annotations, "--images", tmp_path / "data", "--out", tmp_path / out)
        models = ("--encoder", "tiny:clip", "--dtype", "float32", *reasoner, "--reply_cache", tmp_path / "replies")
        return camvr("eval-composed", "--task", task, *paths, *models, *more)

    return run


@pytest.fixture
def own(run, tmp_path):
    """Runs three queries of a user's own."""
    for name in NAMES:
        layouts.draw(tmp_path / "data" / name)
    (tmp_path / "data/._0.png").write_text("what macOS leaves")
    texts = ["a red dog", "<script>alert(1)</script>", "a blue cat"]
    queries = [{"id": n, "reference": NAMES[n], "text": text, "targets": NAMES[n + 1]} for n, text in enumerate(texts)]
    return partial(run, "custom", write_lines(tmp_path / "queries.jsonl", *queries))


def scores(result):
    assert result.code == 0, result.err
    return json.loads(result.out)


def rows(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("task", ["circo", "cirr", "fashioniq", "genecis"])
def test_a_benchmark_from_its_folders_to_its_submission(camvr, run, server, tmp_path, task):
    annotations = getattr(layouts, task)(tmp_path / "data")
    found = scores(run(task, annotations, "--method", "osrcir", "--method", "image", "--json"))
    assert found == load(tmp_path / "out/metrics.json") and found["unusable"] == {}
    again = scores(camvr("score", tmp_path / "out/osrcir", "--task", task, "--annotations", annotations, "--json"))
    assert (again["metrics"], again["by_kind"]) == (found["metrics"], found["by_kind"])
    assert all(
        row["reasoning"]["target_description"] == f"Target: {row['text']}" for row in rows(tmp_path / "out/osrcir")
    )
    by_image = rows(tmp_path / "out/image")
    if task == "cirr":
        assert not any(row["reference"] in row["results"] for row in by_image)
    elif task == "genecis":
        assert [one.image.width == one.image.height for one in server.requests] == [True, True, False, False]
    else:
        assert all(row["results"][0] == row["reference"] for row in by_image)


def test_test_splits_get_a_submission_and_no_score(run, server, tmp_path):
    server.respond = lambda request: completion("no") if request.number == 0 else reasoned(request.change)
    result = run("cirr", cirr := layouts.cirr(tmp_path / "data", "test1", annotations="cirr", pictures="."))
    assert result.code == 0 and "nothing to score" in result.out and "1 of 4 replies" in result.out
    for name, depth in (("recall", 50), ("recall_subset", 3)):
        lists = list(load(tmp_path / f"out/osrcir/submission.{name}.json").values())[2:]
        assert list(map(len, lists)) == [0, depth, depth, depth]
    assert "could not be used" not in run("cirr", cirr).out and len(server.requests) == 5
    for name, example in (("recall", "recall.first100"), ("recall_subset", "recall_subset")):
        written = load(tmp_path / f"out/osrcir/submission.{name}.json")
        official = list(load(layouts.shared_data("cirr") / f"test1_pred_ranks_{example}.json").items())[: QUERIES + 2]
        assert list(written.items())[:2] == official[:2]
        assert [(key, len(value)) for key, value in written.items()] == [(key, len(value)) for key, value in official]
    assert scores(run("circo", layouts.circo(tmp_path / "data", "test"), "--json", out="circo"))["metrics"] == {}
    written = load(tmp_path / "circo/osrcir/submission.json")
    assert list(written) == list("0123") and all(list(map(type, ids)) == [int] * 50 for ids in written.values())


@torch.no_grad()
def test_every_method_ranks_as_plain_transformers_does(own, server, tmp_path):
    server.respond = lambda request: reasoned("a green bird" if request.image else "two yellow fish")
    flags = ("--method", "osrcir,two_stage,image,text,sum", "--reference_weight", 0.25, "--pad_ratio", 1.2, "--json")
    found = scores(own(*flags, "--feature_cache", tmp_path / "features"))
    model, processor = (kind.from_pretrained(tiny.folder("tiny:clip")) for kind in (CLIPModel, AutoProcessor))
    padded = [np.pad(Image.open(tmp_path / "data" / name), [(4, 4), (0, 0), (0, 0)]) for name in NAMES]
    texts = ["a green bird", "two yellow fish", "a red dog"]
    output = model(**processor(text=texts, images=padded, padding=True, return_tensors="pt"))
    (one, two, change), pictures = output.text_embeds, output.image_embeds
    wanted = {"osrcir": 3 * one + pictures[0], "two_stage": 3 * two + pictures[0], "sum": change + pictures[0]}
    for method, vector in (wanted | {"image": pictures[0], "text": change}).items():
        expected = [NAMES[row] for row in (pictures @ vector).argsort(descending=True) if row != 0]
        assert rows(tmp_path / "out" / method)[0]["results"] == expected
    assert found["run"]["encoder"]["name"] == "tiny:clip" and any((tmp_path / "features").iterdir())
    assert [one["switches"]["one_stage"] for one in found["run"]["reasoners"].values()] == [True, False]
    mean = {name: one["metrics"]["map@10"]["all"]["value"] for name, one in found["methods"].items()}
    assert found["differences"]["sum"]["metrics"]["map@10"]["all"]["value"] == pytest.approx(
        mean["sum"] - mean["osrcir"]
    )


def test_unusable_and_long_replies_are_counted_and_shown(own, server, tmp_path):
    replies = {"a red dog": completion(None, refusal="<b>Never</b> \ud83d"), "a blue cat": reasoned("a cat " * 5000)}
    server.respond = lambda request: replies.get(request.change, reasoned("A <i>long</i> tale. " * 40))
    found = scores(own("--json", "--reference_weight", 0.5))
    assert (found["unusable"], found["long_descriptions"]) == ({"refusal": 1, "not_searchable": 1}, 1)
    assert found["metrics"]["recall@10"]["all"]["value"] == pytest.approx(1 / 3)  # any real list holds all 7 pictures
    assert list(map(len, load(tmp_path / "out/osrcir/submission.json").values())) == [0, 7, 0]
    page = (tmp_path / "out/report.html").read_text()
    assert "&lt;b&gt;Never" in page and "&lt;i&gt;long" in page and "data:image/jpeg" in page
    assert not any(tag in page for tag in ("<script", "<i>", "<b>Never"))


def test_a_stopped_run_resumes_and_another_is_refused(own, server, tmp_path):
    server.respond = lambda request: reasoned("a dog") if request.number != 2 else error(429, code="insufficient_quota")
    assert_refused(own("--concurrency", 1), "quota")
    assert not (tmp_path / "out/metrics.json").exists()
    for flags in (("--limit", 1), ("--without", "thoughts"), ("--encoder", "tiny:siglip")):
        assert_refused(own(*flags), "holds a run that differs")
    assert "recall@1" in own().out and len(server.requests) == 4
    assert_refused(own(out="data"), "not empty")


def test_a_run_resumes_with_its_own_pictures_wherever_they_are(own, tmp_path):
    first, copy = scores(own("--json")), shutil.copytree(tmp_path / "data", tmp_path / "copy")
    assert scores(own("--json", "--images", copy))["metrics"] == first["metrics"]
    Image.new("RGB", (9, 9), "red").save(copy / NAMES[-1])
    assert_refused(own("--images", copy), "other pictures")
    record = load(tmp_path / "out/camvr_composed.json")
    del record["pictures_digest"]
    (tmp_path / "out/camvr_composed.json").write_text(json.dumps(record))
    assert (result := own()).code == 0 and "no record of its pictures" in result.err


def test_missing_and_broken_pictures_cost_no_request(run, server, tmp_path):
    annotations = layouts.circo(tmp_path / "data")
    folder = tmp_path / "data/COCO2017_unlabeled/unlabeled2017"
    lost = [folder / "000000000007.jpg", folder / "000000271520.jpg"]  # of the gallery, and a reference
    for path in lost:
        path.unlink()
    assert_refused(run("circo", annotations, "--encoder", tmp_path / "no model"), "2 of", *lost)
    shutil.copy(folder / "000000000001.jpg", lost[1])
    lost[0].write_text("not a picture")
    assert_refused(run("circo", annotations), lost[0])
    assert not server.requests and not (tmp_path / "out").exists()


def test_a_local_reasoner(own, tmp_path):
    flags = (
        "--method",
        "osrcir,two_stage",
        "--limit",
        2,
        "--reply_tokens",
        3,
        "--feature_cache",
        tmp_path / "features",
    )
    found = scores(own(*flags, "--json", local=True))
    assert found["queries"] == 2 and "first 2 of the 3" in found["notes"][0]
    assert all(row["reasoning"]["raw"] for row in rows(tmp_path / "out/osrcir"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--method", "osrcir,txt"), "Did you mean 'text'"),
        (("--method", ","), "--method takes"),
        (("--reference_weight", "nan"), "from 0 to 1"),
        (("--method", "sum", "--reference_weight", 0.3), "goes with"),
        (("--pad_ratio", 0), "at least 1"),
        (("--images", "nowhere"), "not a folder"),
    ],
)
def test_bad_flags(own, flags, message):
    assert_refused(own(*flags), message)
