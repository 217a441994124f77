"""The claims of docs/results.md for CCS, on a small slice with the real NLI model."""

from statistics import fmean

import pytest

from camvr.data import MtifSettings, Prediction, build_mtif, read_dialogues
from camvr.metrics.ccs.nli import NliJudge
from camvr.metrics.ccs.source import find_model
from eval.benchmarks import ccs_validation
from eval.benchmarks.ccs_validation import Borrowed
from tests.helpers import shared_data

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def judge():
    return NliJudge(find_model(None))


@pytest.fixture(scope="module")
def gold():
    return ccs_validation.read_dialogues(shared_data("chatir") / "dialogues" / "VisDial_v1.0_queries_val.json")[:25]


def mean(items):
    return fmean(item.value for item in items)


def test_gold_scores_above_every_fault(gold, judge):
    sets = ccs_validation.variants(gold[:4])
    scores = {name: mean(ccs_validation.score(dialogues, judge)["ccs"]) for name, dialogues in sets.items()}
    assert scores.pop("Gold") > max(scores.values()) + 0.1
    assert scores['Always "I cannot tell"'] < 0.2


def test_contradictions_are_told_from_consistent_repeats(gold, judge):
    found = ccs_validation.probes(gold[:12], Borrowed(row.question for rows in gold for row in rows))
    assert len(found) == 4
    for name, triples in found.items():
        _, steady, contradicting = (ccs_validation.last_consistency(own, judge) for own in zip(*triples, strict=True))
        assert ccs_validation.auc(contradicting, steady) >= 0.85, name


def test_gold_is_consistent_and_drifts_little(gold, judge):
    items = ccs_validation.score(gold, judge)["ccs_consistency"]
    assert mean(items) > 0.95
    assert abs(ccs_validation.slope(items)["value"]) < 0.005


def test_legitimate_edits_are_no_contradictions(judge, tmp_path):
    build_mtif(tmp_path / "mtif", MtifSettings(dialogues=12, val_dialogues=1, test_dialogues=1, render=False))
    dialogues = [
        [
            Prediction(dialogue_id=one.id, turn=number, question=turn.question, prediction=turn.answers[0])
            for number, turn in enumerate(one.turns, start=1)
        ]
        for one in read_dialogues(tmp_path / "mtif" / "train.jsonl")
    ]
    assert mean(ccs_validation.score(dialogues, judge)["ccs_consistency"]) > 0.98
