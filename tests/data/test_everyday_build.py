import json
from itertools import takewhile
from random import Random

import pytest

from camvr import CamvrConfig, CamvrModel
from camvr.data import Turn, load_dialogues
from camvr.data.everyday import sample_dialogue
from camvr.data.everyday.build import bundled_photos, copy_photos, weave
from camvr.data.everyday.sampling import NEVER_TOLD
from camvr.data.everyday.talk import Request, backbones_answers
from camvr.decoding.batch import Decoding
from tests.helpers import OFF, TINY, Scripted, assert_refused


@pytest.fixture
def says(monkeypatch):
    """Random weights seldom end an answer, so this gives them one to say."""
    add = Decoding.add

    def set_text(text):
        def scripted(self, prompt, answer):
            ids = self.backbone.answer_ids(text(prompt))
            answer.sampling = Scripted(lambda _: ids.pop(0))
            return add(self, prompt, answer)

        monkeypatch.setattr(Decoding, "add", scripted)

    return set_text


@pytest.fixture
def stock():
    return CamvrModel.from_backbone(TINY, CamvrConfig(**OFF, history_window=None))


@pytest.fixture
def build(camvr, pictures):
    def run(out, *options, images=pictures[0].parent):
        source = ("--images", images) if images else ()
        return camvr("data", "build", "everyday", "--out", out, "--backbone", TINY, "--views", 4, *source, *options)

    return run


def test_a_build_is_sound_seeded_and_holds_the_backbones_answers(build, says, pictures, tmp_path):
    says(lambda prompt: f"{len(prompt.question)}")
    for name in "ab":
        result = build(tmp_path / name, "--dialogues", 60, "--json")
        assert result.code == 0, result.err
    assert (tmp_path / "a/train.jsonl").read_bytes() == (tmp_path / "b/train.jsonl").read_bytes()
    dialogues, counts = load_dialogues(tmp_path / "a/train.jsonl"), json.loads(result.out)
    assert len(dialogues) == counts["dialogues"] == 60
    assert counts.keys() >= {"fact", "recall", "untold", "talk", "system", "summary", "message"}
    shown = {path.read_bytes() for one in dialogues for path in one.image_paths()}
    assert shown == {path.read_bytes() for path in pictures} and any(not one.image_paths() for one in dialogues)
    assert max(len(set(one.image_paths())) for one in dialogues) == 2
    for dialogue in dialogues:
        for turn in dialogue.turns:
            assert turn.target != "OK."
            assert (turn.kind == "talk") == bool(turn.extra.get("distill"))
            if turn.kind == "recall":
                said = " ".join(dialogue.turns[number - 1].question for number in turn.depends_on).lower()
                assert all(value in said for value in turn.target.lower().split(", "))
            if turn.kind == "untold":
                assert turn.target == NEVER_TOLD or turn.target in dialogue.system
            if turn.kind == "talk":
                assert turn.target == str(len(turn.question))
            if turn.kind == "summary":
                before = takewhile(lambda other, turn=turn: other is not turn, dialogue.turns)
                told = [other.question.lower() for other in before if other.kind in ("fact", "change", "amend")]
                listed = turn.target.lower().split("\n- ")[1:]
                assert len(listed) == len(told) and all(map(str.startswith, listed, told))


def test_an_answer_is_kept_up_to_its_budget(says, stock):
    says(lambda _: "It is red. It is a star")
    first, whole = (len(stock.backbone.answer_ids(text)) for text in ("It is red.", "It is red. It is a star"))
    asked = [(Request("What is it?", budget), stock.show()) for budget in (whole, first - 1)]
    assert [turn.target for turn in backbones_answers(stock, asked).values()] == [
        "It is red. It is a star",
        "It is red.",
    ]


def test_weaving_keeps_what_each_turn_depends_on():
    rng = Random(0)
    talks = [(Turn("A?", ["a"], kind="talk"), Turn("Why?", ["b"], kind="talk")), (Turn("C?", ["c"], kind="talk"),)]
    for _ in range(200):
        chat = sample_dialogue(rng, ["oak", "elm"], turns=10).turns
        turns = weave(rng, [chat, *talks])

        def needs(among):
            kept = [turn for turn in among if turn.kind != "talk"]
            return [(turn.question, [among[number - 1].question for number in turn.depends_on]) for turn in kept]

        assert len(turns) == 13 and needs(turns) == needs(chat)
        for index, turn in enumerate(turns):
            if turn.question == "Why?":
                assert turns[index - 1].question == "A?"
            if turn.kind == "amend":
                assert turns[index - 1].kind != "talk"


def test_bad_input_is_refused_and_leaves_nothing(build, says, monkeypatch, tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "out"
    assert_refused(build(out, images=photos), photos, "is not a folder")
    photos.mkdir()
    assert_refused(build(out, images=photos), "holds no photos")
    (photos / "broken.jpg").write_text("not a photo")
    assert_refused(build(out, images=photos), "broken.jpg")
    assert_refused(build(photos), "is not empty")
    says(lambda _: "")
    assert_refused(build(out), "gave no answer")
    monkeypatch.setattr("camvr.data.everyday.build.find_spec", lambda name: None)
    assert_refused(build(out, images=None), "pip install", "scikit-image")
    assert list(tmp_path.iterdir()) == [photos]


def test_the_default_photos_need_no_download(tmp_path):
    paths = copy_photos(Random(0), bundled_photos(), 12, tmp_path / "images")
    assert len({path.read_bytes() for path in paths}) == 8
