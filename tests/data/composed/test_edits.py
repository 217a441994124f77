"""The edits are checked from their words and their pixels, with none of the generator's code."""

import json
import re

import numpy as np
import pytest
from PIL import Image

from camvr.data.drawing import COLORS, REACH
from camvr.data.edits import build_edits
from camvr.data.formats.composed import custom
from tests.helpers import assert_refused


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edits") / "data"
    build_edits(folder, 25, seed=1)
    rows = map(json.loads, (folder / "scenes.jsonl").read_text().splitlines())
    scenes = {row["image"]: {tuple(item.split()) for item in row["shapes"]} for row in rows}
    return custom.with_pictures(*custom.read(folder / "queries.jsonl"), folder / "images", scenes), scenes


def obey(query, scene):
    """What the text makes of a scene, or None if it names something that is not there."""
    words = [word for word in re.findall(r"\w+", query.text) if word in COLORS or word in REACH]
    if query.kinds == ("add",):
        return scene | {tuple(words)}
    if query.text.startswith("show"):
        words = words[2:] + words[:2]
    old = next((item for item in scene if words[0] in item), None)
    if old is None:
        return None
    new = {
        "remove": None,
        "recolor": (words[-1], old[1]),
        "reshape": (old[0], words[-1]),
        "replace": tuple(words[-2:]),
    }[query.kinds[0]]
    return (scene | {new}) - {old, None}


def test_the_targets_are_all_the_pictures_that_meet_the_text(built):
    split, scenes = built
    assert len(split.gallery) <= 3 * len(split.queries) + 10 and len({query.kinds for query in split.queries}) == 5
    for query in split.queries:
        wanted = obey(query, scenes[query.reference])
        assert set(query.targets) == {name for name, scene in scenes.items() if scene == wanted}


def test_neither_the_text_nor_the_reference_is_enough(built):
    split, scenes = built
    for query in split.queries:
        before, after = scenes[query.reference], scenes[query.targets[0]]
        others = [scene for scene in scenes.values() if scene != after and len(scene) == len(after)]
        assert any(len(scene ^ before) == len(after ^ before) for scene in others)
        assert any(after - before <= scene and not (before - after) & scene for scene in others)


def test_pictures_show_their_scenes(built):
    split, scenes = built
    for name in split.gallery[:20]:
        pixels = np.asarray(Image.open(split.pictures[name].path))[::4, ::4]
        shown = {color for color, rgb in COLORS.items() if (pixels == rgb).all(axis=-1).mean() > 0.02}
        assert shown == {color for color, _ in scenes[name]}


def test_the_command_repeats_itself_and_overwrites_nothing(camvr, tmp_path):
    def build(name, seed):
        assert camvr("data", "build", "edits", "--out", tmp_path / name, "--queries", 2, "--seed", seed).code == 0
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*"))]

    assert build("a", 1) == build("b", 1) != build("c", -1)
    assert_refused(camvr("data", "build", "edits", "--out", tmp_path / "a"), "not empty")
