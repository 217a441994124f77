"""`camvr search` by conversation."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from camvr import ImageIndex, MaqiuModel, build_index
from camvr.data.scenes import build_scenes
from tests.helpers import assert_refused
from tests.retrieval.made import ROUNDS, make_head, wanted_less_denied


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    build_scenes(folder / "scenes", train=10, val=1, test=1)
    build_index(folder / "scenes", folder / "index", "tiny:clip", dtype="float32")
    return ImageIndex.open(folder / "index")


@pytest.fixture(scope="module")
def model(index):
    return MaqiuModel.for_index(index, dtype="float32")


@pytest.fixture
def search(camvr, index, monkeypatch):
    def run(*words, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        return camvr("search", index.folder, "--dtype", "float32", "--top", 3, *words)

    return run


def best(index, query, top=3):
    return [index.path(row) for row in np.argsort(-index.vectors(slice(None)) @ query)[:top]]


def shown(text, top=3):
    """The paths of each list of results."""
    paths = [line.split()[-1] for line in text.splitlines() if line.endswith(".png")]
    return [paths[start : start + top] for start in range(0, len(paths), top)]


def test_with_no_head_the_query_is_what_is_wanted_less_what_is_denied(search, index, model):
    hits = json.loads(search("a red bus", "is it raining? no", "any people? yes", "--json").out)
    query = wanted_less_denied(model.encoder, ["a red bus", "people"], "raining")
    assert [hit["path"] for hit in hits] == best(index, query) and {*hits[0]} == {"path", "score"}
    assert hits[0]["score"] == pytest.approx(max(index.vectors(slice(None)) @ query) / np.linalg.norm(query), abs=1e-5)


def test_a_trained_head_is_used_and_must_fit_the_index(search, index, tmp_path):
    head = make_head("tiny:clip")
    head.save_pretrained(tmp_path / "head")
    expected = head.search(index, ROUNDS[1], head.search(index, ROUNDS[0]).state, top=3).hits
    assert shown(search(ROUNDS[0], "--model", tmp_path / "head", ROUNDS[1]).out) == [[hit.path for hit in expected]]
    make_head("tiny:blip").save_pretrained(tmp_path / "other")
    assert_refused(search("a bus", "--model", tmp_path / "other"), "tiny:blip", "tiny:clip")


def test_typed_rounds_add_up_and_can_be_undone(search, index, model):
    lists = shown(search("--top", 12, typed="zzz\n\n12345\n/undo\n/new\n12345\n/quit\nmore\n").out, 12)
    first, second = model.encoder.embed_texts(["zzz", "12345"])
    assert lists == [best(index, query, 12) for query in (first, first + second, first, second)]
    assert len({tuple(paths) for paths in lists}) == 3


def test_the_sheet_has_the_results_in_order(camvr, tmp_path):
    colors = {"a": (250, 0, 0), "b\x1b[2J": (0, 250, 0), "猫": (0, 0, 250)}
    (tmp_path / "photos").mkdir()
    for name, color in colors.items():
        Image.new("RGB", (400, 300), color).save(tmp_path / "photos" / f"{name}.png")
    build_index(tmp_path / "photos", tmp_path / "index", "tiny:clip")
    assert "\x1b" not in camvr("search", tmp_path / "index", "red").out
    (tmp_path / "photos" / "a.png").unlink()
    result = camvr("search", tmp_path / "index", "red", "--sheet", tmp_path / "sheet.png", "--json")
    sheet, colors = Image.open(tmp_path / "sheet.png"), colors | {"a": (211, 211, 211)}
    expected = [colors[hit["path"].rpartition("/")[2][:-4]] for hit in json.loads(result.out)]
    assert [sheet.getpixel((130 + 250 * place, 130)) for place in range(3)] == expected
    assert "a.png does not exist" in result.err
    (tmp_path / "photos").rename(tmp_path / "moved")
    assert "is gone" in camvr("search", tmp_path / "index", "red").err


def test_mistakes_are_named(search, camvr, index, tmp_path):
    assert_refused(camvr("search", tmp_path, "a bus"), "is not an index")
    for words, phrase in [
        (["a bus", " "], "not empty"),
        ([index.path(0)], "--reference"),
        (["a bus", "--model", "tiny:llava"], "not a trained search head"),
        (["-i", "--without", "thought"], "Did you mean 'thoughts'"),
        (["-i", "--reasoner", "tiny:llava", "--concurrency", 2], "for an --endpoint"),
        (["--json"], "not for an interactive"),
        (["a bus", "--sheet", tmp_path / "a.pdf"], ".jpg"),
        (["a bus", "--sheet", index.path(0)], "overwrites nothing"),
        (["a bus", "--reasoner", "tiny:llava"], "Add --reference"),
        (["a bus", "--reference", tmp_path / "no.jpg"], "does not exist"),
        (["a bus", "--reference", index.path(0), "--reference_weight", 2], "from 0 to 1"),
        (["a bus", "--topp", 3], "unknown arguments: --topp"),
    ]:
        assert_refused(search(*words), phrase)
    assert_refused(search(typed="/new blue\n"), "stands alone")
    assert_refused(search(typed="a bus\n/like 9 red\n"), "number of a result")
