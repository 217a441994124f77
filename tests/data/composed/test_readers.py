import json
import shutil

import numpy as np
import pytest
from PIL import Image

from camvr.data.formats.composed import Query, circo, cirr, custom, fashioniq, genecis
from camvr.data.formats.composed.records import genecis_crop, target_pad
from camvr.plumbing.errors import InputError
from tests.helpers import FIXTURES, shared_data, write_lines

V1 = FIXTURES / "v1" / "composed"
FILES = ("blue.png", "more/navy.png", "red.png")
ROW = {"id": "q", "reference": "red.png", "text": "make it blue", "targets": ["blue.png"]}


def test_circo():
    (val,), (test,) = (circo.read(shared_data("circo") / f"annotations/{name}.json") for name in ("val", "test"))
    assert (len(val.queries), len(test.queries), val.has_targets, test.has_targets) == (220, 800, True, False)
    assert (val.queries[0].reference, val.queries[0].targets) == ("271520", ("355099", "528417", "534704"))
    assert len({kind for query in val.queries for kind in query.kinds}) == 9 and not val.hides_reference


def test_cirr(tmp_path):
    (val,), (test,) = (cirr.read(shared_data("cirr") / f"captions/cap.rc2.{name}.json") for name in ("val", "test1"))
    assert (len(val.queries), len(test.queries), test.has_targets) == (4181, 4148, False)
    assert {len(query.candidates) for query in val.queries + test.queries} == {5}
    assert "27098" in test.notes[0] and not val.notes  # its caption is blank
    assert len(cirr.with_pictures(test, tmp_path).gallery) == 2315
    assert cirr.with_pictures(val, tmp_path).pictures["dev-63-0-img1"].path == tmp_path / "dev/dev-63-0-img1.png"
    (tmp_path / "img_raw/dev").mkdir(parents=True)
    for images in (tmp_path, tmp_path / "img_raw", tmp_path / "img_raw/dev"):
        found = cirr.with_pictures(val, images).pictures["dev-63-0-img1"]
        assert found.path == tmp_path / "img_raw/dev/dev-63-0-img1.png"


def test_fashioniq(tmp_path):
    splits = fashioniq.read(shared_data("fashioniq"))
    assert [(one.name, len(one.queries)) for one in splits] == [("dress", 2017), ("shirt", 2038), ("toptee", 1961)]
    assert splits[0].queries[3].text == "is a plain white feminine t shirt and is a tan shirt"
    assert "is grey with a design on the back" in [query.text for query in splits[1].queries]  # its partner is empty
    assert len(fashioniq.with_pictures(splits[0], tmp_path).gallery) == 3817
    assert not fashioniq.read(shared_data("fashioniq") / "captions/cap.dress.test.json")[0].has_targets


def test_genecis_keeps_its_repeats():
    splits = {split.name: split.queries for split in genecis.read(shared_data("genecis"))}
    assert [{len(query.candidates) for query in queries} for queries in splits.values()] == [{10}, {15}, {15}, {15}]
    assert sum(query.candidates.count(query.targets[0]) > 1 for query in splits["focus_attribute"]) == 1
    assert sum(query.reference in query.candidates for query in splits["change_attribute"]) == 20
    assert splits["focus_object"][0].text.endswith("keeps the cardboard")


@pytest.mark.parametrize(
    ("box", "kept"),
    [
        ((100, 50, 40, 20), (72, 36, 140, 70)),  # grows left and up only
        ((10, 5, 40, 20), (0, 0, 68, 34)),  # the corner pushes it right and down
        ((180.4, 80, 30, 40), (159, 52, 200, 100)),
    ],
)
def test_genecis_crop(box, kept):
    pixels = np.random.default_rng(0).integers(1, 256, (100, 200, 3), dtype=np.uint8)
    part = pixels[kept[1] : kept[3], kept[0] : kept[2]]
    gaps = [max(part.shape) - side for side in part.shape[:2]]
    expected = np.pad(part, [*((gap // 2, gap - gap // 2) for gap in gaps), (0, 0)])
    assert np.array_equal(genecis_crop(Image.fromarray(pixels), box), expected)


def test_a_box_outside_its_picture_is_refused():
    with pytest.raises(InputError, match="published size"):
        genecis_crop(Image.new("RGB", (20, 20)), (100, 100, 10, 10))


@pytest.mark.parametrize(("size", "padded"), [((100, 41), (100, 79)), ((40, 100), (80, 100)), ((100, 90), (100, 90))])
def test_target_pad(size, padded):
    picture = target_pad(Image.new("RGB", size, "white"), 1.25)
    assert picture.size == padded and picture.getbbox()[:2] == ((padded[0] - size[0]) // 2, (padded[1] - size[1]) // 2)


def test_v1_custom_queries():
    split = custom.with_pictures(*custom.read(V1 / "queries.jsonl"), V1 / "images", FILES)
    assert split.queries == (
        Query("q1", "red.png", "make it blue", ("blue.png", "more/navy.png"), kinds=("recolor",)),
        Query("q2", "../sketch.png", "paint it red", ("red.png",)),
    )
    assert split.gallery == FILES
    assert all(picture.path.is_file() for picture in split.pictures.values())


def test_custom_paths_as_other_systems_write_them(tmp_path):
    images = shutil.copytree(V1 / "images", tmp_path / "images")
    (images / "blue.png").rename(images / "cafe\u0301.PNG")
    row = {
        "ID": 7.0,
        "reference": str(images / "red.png"),
        "text": "x\xa0 y",
        "targets": [".\\more\\navy.png", "caf\xe9.PNG"],
    }
    (tmp_path / "q.jsonl").write_text(json.dumps(row) + "\r\n\r\n", encoding="utf-16")
    split = custom.with_pictures(*custom.read(tmp_path / "q.jsonl"), images, ["cafe\u0301.PNG", *FILES[1:]])
    assert (
        split.queries == (Query("7", "red.png", "x y", ("more/navy.png", "caf\xe9.PNG")),) and len(split.gallery) == 3
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "holds no queries"),
        ([ROW, ROW], "two queries have the id 'q'"),
        ([ROW | {"format_version": 2}], "q.jsonl:1: format_version"),
        ([ROW | {"text": " "}], "q.jsonl:1: 'text'"),
        ([ROW | {"targets": None, "target": "blue.png"}], "Did you mean 'targets'"),
        ([ROW | {"targets": []}], "'targets' is missing"),
        ([ROW | {"targets": "red.png"}], "is the reference"),
        ([ROW | {"targets": "../sketch.png"}], "within the gallery"),
        ([ROW | {"targets": "green.png"}], "green.png of query 'q'"),
    ],
)
def test_bad_custom_queries(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        custom.with_pictures(*custom.read(write_lines(tmp_path / "q.jsonl", *rows)), V1 / "images", FILES)


@pytest.mark.parametrize("reader", [circo, cirr, fashioniq, genecis])
def test_another_benchmarks_file_is_refused(reader, tmp_path):
    with pytest.raises(InputError, match=r"focus_object\.json:1"):
        reader.read(write_lines(tmp_path / "focus_object.json", ROW))
