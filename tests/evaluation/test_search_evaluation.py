import json
import shutil

import numpy as np
import pytest
from PIL import Image

from camvr import ImageIndex, MaqiuModel, build_index
from camvr.data.scenes import build_scenes
from camvr.encoders.families import load_encoder
from camvr.plumbing.images import load_image
from tests.helpers import FIXTURES, assert_refused
from tests.retrieval.made import make_head


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    build_scenes(folder := tmp_path_factory.mktemp("search") / "scenes", train=6, val=1, test=7)
    (folder / "space.json").write_text(json.dumps([f"images/{path.name}" for path in folder.glob("images/*")]))
    for split in ("test", "train"):  # a round costs a bootstrap
        records = json.loads((folder / f"{split}.json").read_text())
        (folder / f"{split}.json").write_text(json.dumps([one | {"dialog": one["dialog"][:5]} for one in records]))
    return folder


@pytest.fixture
def evaluate(camvr, scenes, tmp_path):
    common = ["--data", scenes / "test.json", "--encoder", "tiny:clip", "--dtype", "float32", "--out", tmp_path / "out"]
    return lambda *flags: camvr("eval-search", *common, "--k", 3, *flags)


def stored_ranks(folder):
    return [json.loads(line)["ranks"] for line in (folder / "ranks.jsonl").read_text().splitlines()]


def test_each_baseline_ranks_as_its_definition_says(evaluate, scenes, tmp_path):
    methods = ["joined", "joined_whole", "rewritten", "mean", "signed", "untrained"]
    result = evaluate("--method", ",".join(methods), "--space", scenes / "space.json", "--batch_size", 3, "--json")
    encoder, names = load_encoder("tiny:clip", dtype="float32"), json.loads((scenes / "space.json").read_text())
    images = encoder.embed_pixels([encoder.preprocess(load_image(scenes / name)) for name in names])
    build_index(scenes / "images", tmp_path / "index", encoder)
    index, signed = ImageIndex.open(tmp_path / "index"), MaqiuModel.for_encoder(encoder)
    expected = {method: [] for method in methods}
    for record in json.loads((scenes / "test.json").read_text()):
        rounds, target = record["dialog"], names.index(record["img"])
        joined, alone = [", ".join(rounds[: t + 1]) for t in range(5)], encoder.embed_texts(rounds)
        by_method = encoder.embed_texts(joined, cut=True), encoder.embed_texts(joined), alone, alone.cumsum(0)
        said = [signed.search(index, rounds[0])]
        for text in rounds[1:]:
            said.append(signed.search(index, text, said[-1].state))
        by_method += ([result.query for result in said],) * 2
        for method, queries in zip(methods, by_method, strict=True):
            expected[method].append([np.argsort(-images @ query).tolist().index(target) for query in queries])
    scores = json.loads(result.out)
    for method in methods:
        assert stored_ranks(tmp_path / "out" / method) == expected[method]
        recall = np.mean([ranks[4] < 3 for ranks in expected[method]])
        assert scores[method]["by_round"]["recall@3"]["4"]["value"] == pytest.approx(recall)
    assert expected["joined"] != expected["joined_whole"]
    assert scores["joined"]["overflow"]["by_round"][::4] == [0, 7] and "cut at the end" in scores["joined"]["notes"][0]
    assert scores["mean"]["run"]["encoder"]["digest"] == encoder.identity.digest and not scores["mean"]["notes"]


def test_a_head_its_switches_and_the_papers_baselines_share_a_folder(evaluate, tmp_path):
    make_head("tiny:clip").save_pretrained(tmp_path / "head")
    table = evaluate("--method", "sim-agg,iws", "--model", tmp_path / "head").out
    assert table.split("\n")[0].split() == ["metric", "round", "n", "sim_agg", "iws", "head"]
    assert evaluate("--model", tmp_path / "head", "--switch", "use_visual_history=false").code == 0
    whole, switched = (stored_ranks(tmp_path / "out" / name) for name in ("head", "head+use_visual_history=false"))
    assert whole != switched and [ranks[0] for ranks in whole] == [ranks[0] for ranks in switched]
    make_head("tiny:clip", seed=1).save_pretrained(tmp_path / "head")
    assert_refused(evaluate("--model", tmp_path / "head"), "differs in model_id")


def test_a_stopped_run_goes_on_from_its_ranks(evaluate, tmp_path):
    assert evaluate("--method", "mean").code == 0
    whole = stored_ranks(folder := tmp_path / "out" / "mean")
    (folder / "ranks.jsonl").write_text(json.dumps({"img": "a", "ranks": [6] * 5}) + "\n")
    assert evaluate("--method", "mean").code == 0
    assert stored_ranks(folder) == [[6] * 5, *whole[1:]]


def test_v1_folder_is_added_to(camvr, tmp_path):
    folder = shutil.copytree(FIXTURES / "v1" / "search-evaluation", tmp_path / "v1")
    before = json.loads((folder / "out" / "mean" / "metrics.json").read_text())
    flags = ["--data", folder / "data.json", "--images", FIXTURES / "v1", "--encoder", "tiny:clip", "--json"]
    scores = json.loads(camvr("eval-search", *flags, "--out", folder / "out", "--method", "mean,joined").out)
    alone = {"low": None, "high": None}  # one target gives no interval, where the release stored one with no width
    expected = {name: {key: one | alone for key, one in own.items()} for name, own in before["by_round"].items()}
    assert scores["mean"]["by_round"] == expected and "joined" in scores


def test_mistakes_are_named_and_leave_nothing(evaluate, scenes, tmp_path):
    make_head("tiny:blip").save_pretrained(tmp_path / "head")
    (tmp_path / "space.json").write_text('["images/test-000000.png"]')
    make_head("tiny:clip", fusion="iws").save_pretrained(tmp_path / "iws")
    for flags, phrase in [
        (["--model", tmp_path / "iws", "--switch", "use_recall=false"], "no recall"),
        (["--space", scenes], "JSON list"),
        (["--method", "icf"], "--fusion icf"),
        (["--method", "joind"], "Did you mean 'joined'"),
        (["--switch", "use_recall=false"], "--model"),
        (["--switch", "use_recall"], "KEY=VALUE"),
        (["--images", tmp_path], "7 of 7 pictures are missing"),
        (["--space", tmp_path / "space.json"], "lacks 6 of the pictures"),
        (["--model", tmp_path / "head"], "trained on the encoder tiny:blip"),
    ]:
        assert_refused(evaluate(*flags), phrase)
        assert not (tmp_path / "out").exists()
    assert evaluate("--method", "mean").code == 0
    assert_refused(evaluate("--data", scenes / "train.json"), "differs in data_digest")


def test_other_pictures_under_the_same_names_are_another_run(evaluate, scenes, tmp_path):
    assert evaluate("--method", "mean").code == 0
    moved = shutil.copytree(scenes, tmp_path / "moved")
    assert evaluate("--method", "mean", "--images", moved).code == 0
    shutil.copy(moved / "images" / "val-000000.png", moved / "images" / "test-000003.png")
    assert_refused(evaluate("--method", "mean", "--images", moved), "differs in data_digest")


def test_one_changed_picture_of_the_same_size_among_many_is_noticed(camvr, tmp_path):
    records = [{"img": f"{n}.bmp", "dialog": ["a wall", "no"]} for n in range(130)]
    (first := tmp_path / "first").mkdir()
    for n in range(130):
        Image.new("RGB", (8, 8), (n, 0, 0)).save(first / f"{n}.bmp")
    (data := tmp_path / "d.json").write_text(json.dumps(records))
    command = ("eval-search", "--data", data, "--encoder", "tiny:clip", "--method", "joined", "--out", tmp_path / "out")
    copy = shutil.copytree(first, tmp_path / "copy")
    assert camvr(*command, "--images", first).code == camvr(*command, "--images", copy).code == 0
    Image.new("RGB", (8, 8), "blue").save(copy / "1.bmp")
    assert_refused(camvr(*command, "--images", copy), "other pictures")
