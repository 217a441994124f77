"""The probes in eval/benchmarks/memory."""

import json

import pytest
import torch

from camvr import CamvrModel, InputError
from camvr.backbones import Prompt
from camvr.data import Dialogue, Turn, write_dialogues
from camvr.data.objects.wording import OTHER_NAMES
from camvr.decoding.batch import Decoding
from eval.benchmarks.memory import dropping, focus, manners
from eval.benchmarks.memory.running import share
from tests.helpers import FIXTURES, TINY, Scripted


@pytest.fixture
def probe(checkpoint, tmp_path):
    def run(module, *flags, model=checkpoint, out="out.json"):
        words = ("--model", model, "--out", tmp_path / out, "--feature_cache", tmp_path / "features", *flags)
        module.main([*map(str, words), "--dtype", "float32"])
        return json.loads((tmp_path / out).read_text())

    return run


def reply_with(monkeypatch, text):
    """The decoder is made to say `text(question)`."""
    add = Decoding.add

    def add_scripted(self, prompt, answer):
        ids = self.backbone.answer_ids(text(prompt.question))
        answer.max_new_tokens, answer.sampling = len(ids), Scripted(lambda _: ids.pop(0))
        return add(self, Prompt("?"), answer)

    monkeypatch.setattr(Decoding, "add", add_scripted)


def test_ten_of_ten_has_wilsons_interval():
    summary = share([{"dialogue": str(index), "right": True} for index in range(10)])
    assert summary == pytest.approx({"value": 1, "low": 0.7225, "high": 1, "n": 10}, abs=1e-4)


def test_focus_scores_questions_and_counts_looking_back_as_a_miss(probe, pictures, tmp_path, monkeypatch):
    corner, elsewhere = {"box": [0.5, 0, 1, 0.5]}, {"box": [0, 0.5, 0.5, 1]}
    turns = [
        Turn("Call it Tom.", ["OK."], pictures[:1], kind="name", extra=corner),
        Turn("Tom?", ["red"], depends_on=[1], kind="reference", extra=corner),
        Turn("Back?", ["red"], depends_on=[1], kind="pronoun", extra=corner),
        Turn("The star?", ["red"], kind="look", extra=elsewhere),
    ]
    write_dialogues(data := tmp_path / "d.jsonl", [Dialogue("d", turns)])
    assert probe(focus, "--data", data, out="real.json")["scores"]["all"]["hits"]["n"] == 3
    with pytest.raises(InputError, match="has no focus map"):
        probe(focus, "--data", data, model=TINY)
    top_right = torch.tensor([[0, 0, 0, 1.0], [0, 0, 0, 0]])
    monkeypatch.setattr(CamvrModel, "focus_for", lambda _, question, state: () if question == "Back?" else (top_right,))
    result = probe(focus, "--data", data)
    assert [row["right"] for row in result["items"]] == [True, False, False] and result["items"][0]["peak"] == [
        0.875,
        0.25,
    ]
    history = result["scores"]["from_history"]
    assert (history["hits"]["value"], history["chance"], history["looked_back"]) == (0.5, 0.25, 1)


def test_focus_runs_on_a_stored_checkpoint(probe, pictures, tmp_path):
    model, turn = (
        FIXTURES / "v2" / "checkpoint",
        Turn("It?", ["red"], pictures[:1], kind="look", extra={"box": [0, 0, 1, 1]}),
    )
    write_dialogues(data := tmp_path / "d.jsonl", [Dialogue("d", [turn])])
    assert probe(focus, "--backbone", TINY, "--data", data, model=model)["scores"]["all"]["hits"]["value"] == 1


def test_no_builder_teaches_the_names_that_the_probe_calls_new():
    taught = {name.lower().removesuffix("s") for noun, others in OTHER_NAMES.items() for name in (noun, *others)}
    assert not taught & {name.lower().removesuffix("s") for name in focus.NAMES.values()}


def test_focus_stands_beside_the_centre_and_the_decoder_and_asks_in_other_words(probe, pictures, tmp_path):
    def about(kind, noun, box):
        return Turn("Where?", depends_on=[1], kind=kind, extra={"object": noun, "box": box}, probe=True)

    turns = [
        Turn("Hi", ["Hi"], pictures[:1]),
        about("named", "dog", [0, 0, 1, 1]),
        about("named", "kite", [0, 0, 0.01, 0.01]),
    ]
    write_dialogues(data := tmp_path / "d.jsonl", [Dialogue("d", turns)])
    rows = probe(focus, "--data", data, "--attention", "--reword", "questions")["items"]
    assert [(row["right"], row["centre"], row["attention"]) for row in rows] == [(True,) * 3, (False,) * 3]
    assert "kite" in rows[1]["question"]
    (row,) = probe(focus, "--data", data, "--reword", "names", out="names.json")["items"]
    assert "terrier" in row["question"]


def test_uniform_dropping_is_even():
    best = dropping.lattice(4, 4).flatten().argsort(descending=True)
    assert sorted(best[:4].tolist()) == [0, 2, 8, 10] and sorted(best[:8].tolist()) == [0, 2, 5, 7, 8, 10, 13, 15]


def test_dropping_asks_the_backbone_alone(probe, pictures, tmp_path):
    asked = [Turn("Is there a star?", [answer], kind="presence", probe=True) for answer in ("Yes.", "No.")]
    write_dialogues(data := tmp_path / "d.jsonl", [Dialogue("d", [Turn("Hi", ["Hi"], pictures[:1]), *asked])])
    scores = probe(dropping, "--data", data)["scores"]
    assert len(scores) == 11 and all(scores[name]["value"] == 0.5 for name in ("all", "focus 0.25", "uniform 0.5"))


def test_manners_counts_a_refusal_as_right_only_where_nothing_was_told(probe, monkeypatch):
    reply_with(monkeypatch, lambda question: "I'm Juniper." if "name?" in question else "I don't know.")
    scores = probe(manners, "--split", "dev")["scores"]
    values = {kind: own["value"] for kind, own in scores.items()}
    assert values == {"never_told": 1, "told": 0, "tries": 0, "system_at_1": 0.125, "system_at_30": 0.125}
