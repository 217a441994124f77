"""The trained memory in the package, with its real encoder, on the dev cases that no generator of ours has."""

from collections import defaultdict
from random import Random
from statistics import mean

import pytest

from camvr import CamvrConfig, CamvrModel
from eval.benchmarks.memory.free_wording import CASES, fact_dialogues, long_note
from tests.helpers import SMOLVLM

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model():
    return CamvrModel.from_backbone(SMOLVLM, CamvrConfig(recall_tokens=256, picture_encoder=None), dtype="float32")


def evidence_by_kind(model):
    found = defaultdict(list)
    for dialogue in fact_dialogues("dev", Random(0)):
        state = model.remember_turns([(turn.question, turn.target) for turn in dialogue.turns if not turn.probe])
        for probe in (turn for turn in dialogue.turns if turn.probe):
            turns = {one.turn for one in model.recall(probe.question, state=state)}
            found[probe.kind] += [number in turns for number in probe.depends_on]
    return {kind: mean(own) for kind, own in found.items()}


def test_the_gate_finds_a_correction_and_keeps_what_only_looks_like_one(model, monkeypatch):
    opened = evidence_by_kind(model)
    monkeypatch.setattr(model.config, "use_gate", False)
    shut = evidence_by_kind(model)
    assert min(opened[kind] for kind in ("changed", "outdated", "alike", "foreign")) >= 0.8, opened
    assert opened["changed"] >= shut["changed"] + 0.2 and opened["stale"] <= shut["stale"] - 0.4, (opened, shut)


def test_a_fact_in_the_middle_of_a_long_note_is_found(model):
    case = CASES["dev"]["changes"][2]
    state = model.remember_turns([(long_note(case["said"], Random(0)), "Noted."), ("Thanks.", "You are welcome.")])
    assert any(case["old"] in one.text for one in model.recall(case["ask"], state=state))


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize("speaker", ["user", "assistant"])
def test_a_fact_is_found_whoever_said_it_and_at_any_length(model, speaker, is_long):
    cases, found = CASES["dev"]["changes"][:10], 0
    for seed, case in enumerate(cases):
        text = long_note(case["said"], Random(0)) if is_long else case["said"]
        turns = Random(seed).sample(CASES["chatter"], 20)
        turns.insert(10, (text, "Noted.") if speaker == "user" else ("Read me my notes.", text))
        recalled = model.recall(case["ask"], state=model.remember_turns(turns))
        found += any(case["old"] in one.text and one.speaker == speaker for one in recalled)
    assert found >= 0.8 * len(cases)
