import json
from random import Random

import pytest
import torch

from camvr import CamvrConfig, CamvrModel
from camvr.backbones import Backbone
from camvr.data import Turn, load_dialogues
from camvr.data.everyday import sample_dialogue
from camvr.training.everyday import views
from camvr.training.everyday.build import weave
from camvr.training.everyday.prompts import Request
from camvr.training.everyday.talk import whole_replies
from tests.helpers import OFF, TINY, assert_refused


@pytest.fixture
def end_after(monkeypatch):
    """Random weights seldom end an answer, so this makes them, after a given number of tokens."""
    generate = Backbone.generate

    def set_length(tokens):
        def ending(self, prompts, **options):
            steps = iter(range(1000))

            def steer(ids, scores):
                scores[:, self.end_of_turn_id] = 1e9 if next(steps) >= tokens else -torch.inf
                return scores

            return generate(self, prompts, logits_processor=[steer], **options)

        monkeypatch.setattr(Backbone, "generate", ending)

    return set_length


@pytest.fixture
def stock():
    return CamvrModel.from_backbone(TINY, CamvrConfig(**OFF, history_window=None))


@pytest.fixture
def build(camvr, pictures):
    def run(out, *options, images=pictures[0].parent):
        source = ("--images", images) if images else ()
        return camvr("data", "build", "everyday", "--out", out, "--backbone", TINY, "--views", 4, *source, *options)

    return run


def test_a_build_is_sound_seeded_and_holds_the_backbones_answers(build, end_after, stock, tmp_path):
    end_after(3)
    for name in "ab":
        result = build(tmp_path / name, "--dialogues", 40, "--json")
        assert result.code == 0, result.err
    assert (tmp_path / "a/train.jsonl").read_bytes() == (tmp_path / "b/train.jsonl").read_bytes()
    dialogues = load_dialogues(tmp_path / "a/train.jsonl")
    assert len(dialogues) == json.loads(result.out)["dialogues"] == 40
    assert {path for one in dialogues for path in one.image_paths()} == set((tmp_path / "a/images").iterdir())
    assert any(not one.image_paths() for one in dialogues)
    told = [turn for one in dialogues for turn in one.turns if turn.kind in ("fact", "amend", "aside")]
    assert 0.15 < sum(bool(turn.answers) for turn in told) / len(told) < 0.35

    agreed = []
    for dialogue in dialogues[:12]:
        shown = state = stock.show(dialogue.image_paths())
        for turn in dialogue.turns:
            if turn.kind == "recall":
                assert turn.target in dialogue.turns[turn.depends_on[-1] - 1].question
            if turn.kind == "talk":
                reply = stock.chat(turn.question, state=state if turn.depends_on else shown, do_sample=False)
                state = reply.state
                agreed.append(reply.text == turn.target)
    assert sum(agreed) > 0.8 * len(agreed)  # in bfloat16, padding can tip a near tie


def test_an_answer_that_was_cut_off_is_dropped(end_after, stock):
    end_after(4)
    asked = [(Request("What is it?", budget), stock.show()) for budget in (9, 4, 5, 2)]
    assert list(whole_replies(stock, asked)) == [0, 2]


def test_weaving_keeps_what_each_turn_depends_on():
    rng = Random(0)
    talks = [(Turn("A?", ["a"], kind="talk"), Turn("Why?", ["b"], kind="talk")), (Turn("C?", ["c"], kind="talk"),)]
    for _ in range(200):
        chat = sample_dialogue(rng, ["oak", "elm"], turns=10).turns
        turns = weave(rng, chat, talks)

        def sources(among):
            kept = [turn for turn in among if turn.kind != "talk"]
            return [(turn.question, [among[number - 1].question for number in turn.depends_on]) for turn in kept]

        assert len(turns) == 13 and sources(turns) == sources(chat)
        for index, turn in enumerate(turns):
            if turn.question == "Why?":
                assert turn.depends_on == (index,) and turns[index - 1].question == "A?"
            if turn.kind == "amend":
                assert turns[index - 1].kind != "talk"


def test_bad_input_is_refused_and_leaves_nothing(build, end_after, monkeypatch, tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "out"
    assert_refused(build(out, images=photos), photos, "is not a folder")
    photos.mkdir()
    assert_refused(build(out, images=photos), "holds no photos")
    (photos / "broken.jpg").write_text("not a photo")
    assert_refused(build(out, images=photos), "broken.jpg")
    assert_refused(build(photos), "is not empty")
    end_after(0)
    assert_refused(build(out), "finished none of its answers")
    monkeypatch.setattr(views, "find_spec", lambda name: None)
    assert_refused(build(out, images=None), "pip install", "scikit-image")
    assert list(tmp_path.iterdir()) == [photos]


def test_the_default_photos_need_no_download(tmp_path):
    paths = views.write_views(Random(0), views.bundled_photos(), 12, tmp_path / "images")
    assert len({path.read_bytes() for path in paths}) == 12
