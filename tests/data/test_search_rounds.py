"""Search dialogues from boxes."""

import json

import pytest
from PIL import Image

from camvr.data.formats.search import read_search_dialogues
from camvr.retrieval.maqiu.clauses import read_last, stem
from tests.helpers import assert_refused

SHOWN = {"a.png": ["dog", "bench"], "b.png": ["bus"], "c.png": ["bus", "umbrella", "dog"], "d.png": []}
NOUNS = ["dog", "bench", "bus", "umbrella"]


@pytest.fixture
def build(camvr, tmp_path):
    for name in SHOWN:
        Image.new("RGB", (8, 8)).save(tmp_path / name)
    boxes = {
        "images": [{"id": name, "file_name": name, "width": 8, "height": 8} for name in SHOWN],
        "categories": [{"id": noun, "name": noun} for noun in NOUNS],
        "annotations": [
            {"image_id": name, "category_id": noun, "bbox": [1, 1, 4, 4]} for name in SHOWN for noun in SHOWN[name]
        ],
    }
    (tmp_path / "boxes.json").write_text(json.dumps(boxes))
    given = ["--annotations", tmp_path / "boxes.json", "--images", tmp_path, "--out", tmp_path / "out.json"]
    return lambda *flags: camvr("data", "build", "rounds", *given, *flags)


@pytest.mark.parametrize("take_backs", [0, 0.5])
def test_the_last_word_on_each_thing_is_true_to_the_boxes(build, tmp_path, take_backs):
    assert build("--dialogues", 20, "--rounds", 9, "--take_backs", take_backs).code == 0
    dialogues, slips = read_search_dialogues(tmp_path / "out.json"), 0
    assert len(dialogues) == 80
    for one in dialogues:
        said = [read_last(one.rounds[:end])[0] for end in range(2, len(one.rounds) + 1)]
        truth = {stem(noun): 1 if noun in SHOWN[one.image.name] else -1 for noun in NOUNS}
        assert {stem(text): sign for text, sign in said}.items() <= truth.items()
        slips += sum(truth[stem(text)] != sign for text, sign in said)
    assert bool(slips) == bool(take_backs)


@pytest.mark.parametrize(
    ("content", "phrase"),
    [('"yes": ["{a}"]', '"no"'), ('{"yes": ["{thing}"], "no": ["no"]}', "may only have"), ('"yes": "{a}"', '"yes"')],
)
def test_bad_wordings_are_refused(build, tmp_path, content, phrase):
    (tmp_path / "words.yaml").write_text(content)
    assert_refused(build("--wordings", tmp_path / "words.yaml"), phrase)
    assert not (tmp_path / "out.json").exists()
