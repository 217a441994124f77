"""The full suite's folder, settings and command."""

import json
import os
import subprocess
import sys

import pytest
from PIL import Image, ImageChops

from camvr.data import MtifSettings, build_mtif, load_dialogues
from camvr.data.drawing import COLORS, SIZE
from camvr.data.mtif.build import Split
from tests.data.mtif.builds import SPLITS, built, records
from tests.helpers import ROOT, assert_refused

BUILD = ("data", "build", "mtif")


def content(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_the_files_depend_on_the_seed_but_not_on_workers_or_hashing(tmp_path):
    build_mtif(tmp_path / "one", MtifSettings(dialogues=200, train_scenes=3, val_dialogues=2, test_dialogues=2))
    for workers in ("1", "2"):
        flags = ["--config", tmp_path / "one" / "mtif.json", "--out", tmp_path / workers, "--workers", workers]
        environment = os.environ | {"PYTHONHASHSEED": workers}
        subprocess.run([sys.executable, "-m", "camvr", *BUILD, *flags], check=True, cwd=ROOT, env=environment)
        assert content(tmp_path / workers) == content(tmp_path / "one")
    build_mtif(tmp_path / "other", MtifSettings(dialogues=5, seed=1, val_dialogues=2, test_dialogues=2, render=False))
    assert (tmp_path / "other" / "test.jsonl").read_bytes() != (tmp_path / "one" / "test.jsonl").read_bytes()


def test_pictures_drawn_later_match_their_scene_graphs(camvr, tmp_path):
    summary = json.loads(camvr(*BUILD, "--out", tmp_path / "a", "--dialogues", 6, "--no-render", "--json").out)
    assert not (tmp_path / "a" / "images").exists()
    assert camvr(*BUILD, "--out", tmp_path / "b", "--config", tmp_path / "a" / "mtif.json", "--render").code == 0
    dialogues = load_dialogues(tmp_path / "b" / "train.jsonl")
    assert summary["splits"]["train"]["turns"] == sum(len(dialogue.turns) for dialogue in dialogues)
    assert records(tmp_path / "a") == records(tmp_path / "b")
    for dialogue, (_, scenes) in zip(dialogues, records(tmp_path / "b", "train"), strict=True):
        for path, scene in zip(dialogue.image_paths(), scenes, strict=True):
            picture = Image.open(path)
            for item in scene:
                x0, y0, x1, y1 = (round(SIZE * share) for share in item["box"])
                assert picture.getpixel(((x0 + x1) // 2, (y0 + y1) // 2)) == COLORS[item["color"]]
                inked = ImageChops.invert(picture.crop((x0 - 3, y0 - 3, x1 + 3, y1 + 3))).getbbox()
                assert inked == pytest.approx((3, 3, x1 - x0 + 3, y1 - y0 + 3), abs=2)


@pytest.mark.parametrize("source", ["drawn", "photos"])
def test_the_splits_load_with_datasets(source, tmp_path):
    import datasets

    files = {split: str(built(source) / f"{split}.jsonl") for split in SPLITS}
    loaded = datasets.load_dataset("json", data_files=files, cache_dir=str(tmp_path))
    turns, _ = records(built(source), "test")[0]
    for read, written in zip(loaded["test"][0]["turns"], turns, strict=True):
        assert all(read.get(key) == written.get(key) for key in ("image", "question", "answers", "depends_on"))
        assert read.get("box") == pytest.approx(written.get("box"))


def test_an_interrupted_build_leaves_nothing(monkeypatch, tmp_path):
    def dialogue(split, index, make=Split.dialogue):
        if split.name == "test":
            raise KeyboardInterrupt
        return make(split, index)

    monkeypatch.setattr(Split, "dialogue", dialogue)
    with pytest.raises(KeyboardInterrupt):
        build_mtif(tmp_path / "out", MtifSettings(dialogues=4, render=False))
    assert not list(tmp_path.iterdir())


def test_kinds_are_read_in_any_order_and_spelling(camvr, tmp_path):
    camvr(*BUILD, "--out", tmp_path, "--dialogues", 20, "--no-render", "--kinds", "Rule,undo,", "move")
    assert MtifSettings.load(tmp_path / "mtif.json").kinds == ["move", "undo", "rule"]


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("--min_turns 1", "min_turns must be at least 2"),
        ("--max_turns 101", "at most 100"),
        ("--min_turns 40", "above max_turns, 32"),
        ("--kinds recolour", "Did you mean 'recolor'?"),
        ("--kinds undo --max_turns 3", "No turn of the kind 'undo'"),
        ("--suite basic --max_turns 9", "no effect on the basic suite"),
        ("--images photos", "go together"),
        ("--workers 0", "above 0"),
    ],
)
def test_bad_settings_are_refused(camvr, tmp_path, flags, phrase):
    assert_refused(camvr(*BUILD, "--out", tmp_path / "out", "--dialogues", 5, "--no-render", *flags.split()), phrase)
    assert not list(tmp_path.iterdir())
