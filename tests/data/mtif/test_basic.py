import hashlib
import re
from collections import Counter, defaultdict
from pathlib import Path
from random import Random

import pytest

from camvr.data import MtifSettings, build_mtif, load_dialogues
from camvr.data.drawing import COLORS, SIZE, render
from camvr.data.mtif import basic
from camvr.data.mtif.basic import SHAPES, sample_dialogue, sample_scene


@pytest.fixture(scope="module")
def samples():
    rng = Random(0)
    scenes = [sample_scene(rng) for _ in range(2000)]
    return [(scene, sample_dialogue(rng, "d", scene, Path("a.png"))) for scene in scenes]


def words(text):
    return set(re.findall(r"\w+", text))


def solve(scene, turns, turn):
    """The answer, worked out from the words and the scene alone. Also the turn that had to be looked up."""
    asked = words(turn.question)
    topics = {topic for group, _ in basic.TOPICS for topic in group}
    attribute = "shape" if "shape" in asked else "color"

    def latest(*required):
        return max(
            (n, words(t.question)) for n, t in enumerate(turns, 1) if all(words(t.question) & r for r in required)
        )

    def pictured(said):
        (item,) = [item for item in scene if {item.color, item.shape} & said]
        return getattr(item, attribute)

    if name := asked & set(basic.NAMES):
        number, said = latest(name)
        return pictured(said), (number,)
    if topic := asked & topics:
        number, said = latest(topic)
    elif asked & {"under", "beneath"}:
        number, said = latest(asked & set(SHAPES), {"under", "beneath"})
    elif asked & {"now", "become", "new"}:
        number, said = latest(asked & set(SHAPES), {"Paint", "turns", "Change", "repaint"})
    else:
        return pictured(asked), ()
    (value,) = said & set(turn.choices)
    return value, (number,)


def test_an_independent_solver_agrees_with_every_answer_and_dependency(samples):
    for scene, dialogue in samples:
        for index, turn in enumerate(dialogue.turns):
            if turn.target != basic.ACKNOWLEDGEMENT:
                assert solve(scene, dialogue.turns[:index], turn) == (turn.target, turn.depends_on)


def test_dependent_turns_cannot_be_guessed_from_the_question(samples):
    answers = defaultdict(Counter)
    for _, dialogue in samples:
        for turn in dialogue.turns:
            if turn.depends_on:
                answers[turn.question][turn.target] += 1
    best = sum(max(counts.values()) for counts in answers.values())
    assert best / sum(counts.total() for counts in answers.values()) < 0.3


def test_kinds_wordings_and_distances_vary(samples):
    openings, distances = defaultdict(set), set()
    for _, dialogue in samples:
        for number, turn in enumerate(dialogue.turns, 1):
            openings[turn.kind].add(tuple(turn.question.split()[:2]))
            distances.update(number - earlier for earlier in turn.depends_on)
    assert len(openings) == 9 and all(len(found) >= 3 for found in openings.values())
    assert distances >= set(range(1, 10))


def test_pictures_show_their_scenes(samples):
    for scene, _ in samples[:10]:
        picture = render(scene)
        for item in scene:
            assert picture.getpixel((int(item.x * SIZE), int(item.y * SIZE))) == COLORS[item.color]


def test_splits_are_sound_and_share_no_scene(mtif):
    splits = [load_dialogues(mtif / f"{split}.jsonl") for split in ("train", "val", "test")]
    scenes = [{path.read_bytes() for dialogue in split for path in dialogue.image_paths()} for split in splits]
    assert [len(split) for split in splits] == [200, 4, 4]
    assert [len(split) for split in scenes] == [4, 4, 4] and len(set.union(*scenes)) == 12


def test_the_stored_settings_rebuild_the_same_files_and_another_seed_does_not(mtif, tmp_path):
    build_mtif(tmp_path / "again", MtifSettings.load(mtif / "mtif.json"))
    for path in mtif.rglob("*.*"):
        assert (tmp_path / "again" / path.relative_to(mtif)).read_bytes() == path.read_bytes()
    build_mtif(tmp_path / "other", MtifSettings(dialogues=9, seed=1, val_dialogues=4, test_dialogues=4, suite="basic"))
    assert (tmp_path / "other" / "test.jsonl").read_text() != (mtif / "test.jsonl").read_text()


def test_the_dialogues_are_those_that_the_demos_results_were_measured_on(mtif):
    content = b"".join(path.read_bytes() for path in sorted(mtif.glob("*.jsonl")))
    assert hashlib.sha256(content).hexdigest()[:16] == "ab1edc5ac636de50"
    released = re.sub(rb', "box": \[.*?\]', b"", content)  # the same settings gave no boxes in 0.1.0
    assert hashlib.sha256(released).hexdigest()[:16] == "3d260928f6a62ada"
