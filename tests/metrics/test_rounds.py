import json
import math

import pytest

from camvr.metrics.rounds import score_rounds
from tests.helpers import shared_data


def test_hits_recall_and_bri_are_plugirs():
    oracle = json.loads((shared_data("oracles") / "chat_retrieval.json").read_text())
    ranks = oracle["ranks_zero_based"]
    scores = score_rounds(ranks, [str(row) for row in range(len(ranks))])
    found = {name: [100 * one["value"] for one in rounds.values()] for name, rounds in scores["by_round"].items()}
    assert found["hit@10"] == pytest.approx(oracle["hits_at_10"], abs=1e-4)
    assert found["recall@10"] == pytest.approx(oracle["recall_at_10"], abs=1e-4)
    means = [(hit + recall) / 2 for hit, recall in zip(oracle["hits_at_10"], oracle["recall_at_10"], strict=True)]
    assert found["mhr@10"] == pytest.approx(means, abs=1e-4)
    assert 100 * scores["metrics"]["mhr@10"]["all"]["value"] == pytest.approx(sum(means[1:]) / 10, abs=1e-4)
    assert scores["metrics"]["bri"]["all"]["value"] == pytest.approx(oracle["bri"], abs=1e-6)


def test_a_round_counts_the_dialogues_that_have_it():
    scores = score_rounds([[5], [3, 0, 7]], ["a", "b"], k=1)
    assert [(one["value"], one["n"]) for one in scores["by_round"]["hit@1"].values()] == [(0, 2), (1, 1), (1, 1)]
    assert scores["metrics"]["bri"]["all"]["value"] == pytest.approx(math.log(4) / 4)
    assert score_rounds([[5]], ["a"])["metrics"]["mhr@10"]["all"] is None
