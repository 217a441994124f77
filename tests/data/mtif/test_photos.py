"""Dialogues about photos: the COCO instances file, and the choice of photos."""

import json

import pytest
from PIL import ExifTags, Image

from camvr.data import MtifSettings, build_mtif, load_dialogues
from camvr.data.mtif.scenes import Item, read_instances
from tests.data.mtif.builds import SPLITS, built, write_coco
from tests.helpers import assert_refused

DOG, BENCH = ("dog", [10, 10, 40, 40]), ("bench", [150, 50, 60, 40])
PLAIN = [DOG, BENCH]


@pytest.fixture
def build(camvr, tmp_path):
    def run(*flags):
        photos = ("--annotations", tmp_path / "instances.json", "--images", tmp_path / "photos")
        return camvr("data", "build", "mtif", "--out", tmp_path / "out", "--dialogues", 30, *photos, *flags)

    return run


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("more", "nouns"),
    [
        ([("dog", [100, 10, 40, 40])], ["bench", "dog", "dog"]),
        ([("dog", [100, 10, 5, 5])], ["bench"]),
        ([("dog", [100, 10, 40, 40], True)], ["bench"]),
        ([("dog", [15, 55, 40, 40])], ["bench"]),
        ([("knife", [40 * step, 0, 20, 20]) for step in range(5)], ["bench", "dog"]),
    ],
    ids=["apart", "tiny", "crowd", "neither is leftmost", "too many"],
)
def test_a_category_is_kept_whole_or_not_at_all(tmp_path, more, nouns):
    (photo,) = read_instances(write_coco(tmp_path, [PLAIN + more])["annotations"])
    assert [item.noun for item in photo.scene] == nouns
    assert photo.scene[0] == Item("bench", (0.75, 0.5, 1.0, 0.9))


def test_other_spellings_of_the_file_give_the_same_scenes(tmp_path):
    path = write_coco(tmp_path, [[DOG, ("wine glass", BENCH[1])]])["annotations"]
    expected = read_instances(path)

    def respell(content):
        content["categories"][3]["name"] = "Wine_Glass "
        content["images"][0] |= {"id": "1", "width": "200"}
        content["annotations"].reverse()
        content["annotations"][0] |= {"image_id": 1.0, "iscrowd": None, "bbox": ["150", "50", "60.0", 40]}

    edit(path, respell)
    path.write_text(path.read_text(), encoding="utf-16")
    assert read_instances(path) == expected


def test_splits_share_no_photo_and_none_is_copied():
    folder = built("photos")
    splits = [load_dialogues(folder / f"{split}.jsonl") for split in SPLITS]
    photos = [{path.resolve() for dialogue in split for path in dialogue.image_paths()} for split in splits]
    assert len(set.union(*photos)) == sum(map(len, photos)) and min(map(len, photos)) > 5
    assert {path.parent for path in set.union(*photos)} == {folder.parent.resolve() / "photos"}


def test_the_stored_settings_find_the_photos_from_any_folder(tmp_path, monkeypatch):
    write_coco(tmp_path, [PLAIN] * 4)
    monkeypatch.chdir(tmp_path)
    build_mtif("first", MtifSettings(dialogues=10, annotations="instances.json", images="photos"))
    monkeypatch.chdir(tmp_path / "photos")
    build_mtif("../again", MtifSettings.load("../first/mtif.json"))
    for path in (tmp_path / "first").glob("*.json*"):
        assert (tmp_path / "again" / path.name).read_bytes() == path.read_bytes()


def test_unusable_photos_are_counted_and_listed(build, tmp_path):
    write_coco(tmp_path, [[DOG], [], *[PLAIN] * 5])
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 3
    Image.new("RGB", (200, 100)).save(tmp_path / "photos" / "3.jpg", exif=exif)
    Image.new("RGB", (100, 100)).save(tmp_path / "photos" / "4.jpg")
    Image.new("RGB", (100, 50)).save(tmp_path / "photos" / "5.jpg")
    result = build("--json")
    listed = json.loads((tmp_path / "out" / "unusable_photos.json").read_text())
    assert list(listed.values()) == [["1.jpg", "2.jpg"], ["3.jpg", "4.jpg"]]
    assert json.loads(result.out)["unusable_photos"] == dict.fromkeys(listed, 2)
    assert result.err.count("Photos left out") == 2


def test_missing_photos_are_named_before_anything_is_written(build, tmp_path):
    write_coco(tmp_path, [PLAIN] * 5)
    for name in ("2.jpg", "4.jpg"):
        (tmp_path / "photos" / name).unlink()
    assert_refused(build(), "lacks 2", "2.jpg, 4.jpg")
    assert {path.name for path in tmp_path.iterdir()} == {"instances.json", "photos"}


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (lambda content: content.update(annotations=[{"image_id": 1, "caption": "A dog."}]), "holds captions"),
        (lambda content: content.pop("categories"), "has no list 'categories'"),
        (lambda content: content["annotations"][1].update(bbox=[1, 2, 3]), "annotations[1]: 'bbox' is [1, 2, 3]"),
        (lambda content: content["annotations"][1].update(image_id=9), "the id of one of the images"),
        (lambda content: content["annotations"][1].update(category_id=99), "the id of one of the categories"),
        (lambda content: content["images"][2].update(width=0), "images[2]: 'width' is 0"),
        (lambda content: content["images"][2].update(id=1), "different from every other id"),
        (lambda content: content["images"][2].update(file_name="1.jpg"), "listed only once"),
        (lambda content: content["annotations"].pop(), "2 of its 3 photos can be used"),
    ],
)
def test_a_bad_instances_file_is_refused(build, tmp_path, change, phrase):
    edit(write_coco(tmp_path, [PLAIN] * 3)["annotations"], change)
    assert_refused(build(), "instances.json", phrase)
