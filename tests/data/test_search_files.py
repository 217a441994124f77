import json
import re

import pytest
from PIL import Image, ImageColor

from camvr import InputError
from camvr.data import Dialogue, Turn, write_dialogues
from camvr.data.drawing import COLORS
from camvr.data.formats.search import SearchDialogue, read_search_dialogues, read_search_space
from camvr.data.mtif.scenes import CELLS
from camvr.data.scenes import BACKGROUNDS, build_scenes
from tests.helpers import shared_data


def test_the_published_dialogues_are_read_whole_and_lie_in_their_search_space(tmp_path):
    folder = shared_data("chatir")
    space = read_search_space(folder / "Search_Space_val_50k.json", tmp_path)
    assert len(space) == 50_000 and len(read_search_space(folder / "Search_Space_coco.json", tmp_path)) == 5000
    files = list(folder.glob("dialogues/*.json"))
    assert len(files) == 5
    for path in files:
        dialogues, raw = read_search_dialogues(path, tmp_path), json.loads(path.read_text())
        assert [one.rounds for one in dialogues] == [tuple(text.strip() for text in one["dialog"]) for one in raw]
        assert len(dialogues) == 2064 and {one.image for one in dialogues} <= {*space}


def test_a_dialogue_file_reads_as_chatirs(tmp_path, pictures):
    turns = [Turn("is it red?", ["yes"], pictures[:1]), Turn("how many", ["two", "2"])]
    write_dialogues(tmp_path / "a.jsonl", [Dialogue("a", turns, caption="a bus")])
    (found,) = read_search_dialogues(tmp_path / "a.jsonl")
    assert found.rounds == ("a bus", "is it red? yes", "how many? two") and found.image.samefile(pictures[0])
    write_dialogues(tmp_path / "b.jsonl", [Dialogue("b", turns)])
    with pytest.raises(InputError, match=r"dialogue 'b'.*caption"):
        read_search_dialogues(tmp_path / "b.jsonl")


def test_lines_from_windows_read_the_same(tmp_path):
    (tmp_path / "a.json").write_text('{"Img": "x\\\\1.jpg", "dialog": [" a bus "]}\r\n', encoding="utf-16")
    assert read_search_dialogues(tmp_path / "a.json") == [SearchDialogue(tmp_path / "x" / "1.jpg", ("a bus",))]


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        ([], "holds no dialogues"),
        ([{"img": "a.jpg"}], "record 1.*'dialog' is missing"),
        ([{"dialog": ["a"]}], "'img' is missing"),
        ([{"img": "a.jpg", "dialog": ["a", ""]}], "empty text"),
        ([{"img": "a.jpg", "dialog": [{"question": "a"}]}], "must be text"),
        ([{"img": "a.jpg", "dialog": ["a" * 20_001]}], "record 1.*limit"),
        ([{"img": "a.jpg", "dialog": ["a"] * 1001}], "limit is 1,000"),
        ([{"img": "https://example.com/a.jpg", "dialog": ["a"]}], "Download"),
        (["a.jpg"], "must be a JSON object"),
    ],
)
def test_bad_dialogues_are_refused(tmp_path, content, phrase):
    (tmp_path / "a.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=phrase):
        read_search_dialogues(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("content", "phrase"), [({}, "JSON list"), (["a", 3], "item 2"), (["a", "./a"], "also item 1")]
)
def test_bad_search_spaces_are_refused(tmp_path, content, phrase):
    (tmp_path / "a.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=phrase):
        read_search_space(tmp_path / "a.json", tmp_path)


def test_what_the_scenes_dialogues_say_is_in_their_pixels(tmp_path):
    sizes = {"train": 12, "val": 4, "test": 4, "train_dialogues": 2}
    assert build_scenes(tmp_path / "a", **sizes) == {"train": 24, "val": 4, "test": 4}
    names, checked = {rgb: name for name, rgb in COLORS.items()}, 0
    for dialogue in read_search_dialogues(tmp_path / "a" / "train.json"):
        picture = Image.open(dialogue.image)
        middles = [tuple(int((step + 0.5) / 3 * picture.width) for step in (cell % 3, cell // 3)) for cell in range(9)]
        colors = {cell: names.get(picture.getpixel(middle)) for cell, middle in zip(CELLS, middles, strict=True)}
        assert len(set(dialogue.rounds)) == 11 and dialogue.rounds[0].split()[-2] in colors.values()
        for question, answer in (text.split("? ") for text in dialogue.rounds[1:]):
            checked += 1
            if " in the " in question:
                assert colors[question.split(" in the ")[1]] == (None if answer == "nothing" else answer.split()[1])
            elif asked := re.search("|".join(COLORS), question):
                assert (asked[0] in colors.values()) == answer.startswith("yes")
            elif "background" in answer:
                assert picture.getpixel((0, 0)) == ImageColor.getrgb(BACKGROUNDS[answer.split()[2]])
            elif "many" in question or "count" in question:
                assert ["three", "four", "five"].index(answer) + 3 == sum(map(bool, colors.values()))
            else:
                assert answer == "no" or answer.split()[2] in colors.values()
    assert checked == 240
    build_scenes(tmp_path / "b", **sizes)
    assert (tmp_path / "a" / "test.json").read_text() == (tmp_path / "b" / "test.json").read_text()
