import tracemalloc
from pathlib import Path

import numpy as np

from camvr.data.formats.composed import Query, Split, genecis
from camvr.evaluation.composed.methods import Ranker
from camvr.metrics.tasks.genecis import measure
from tests.helpers import shared_data


def test_an_encoder_that_sees_no_difference_scores_nothing():
    for split in genecis.read(shared_data("genecis")):
        names, vector = split.named(), np.random.default_rng(0).normal(size=37).astype(np.float32)
        ranker = Ranker(split, names, np.tile(vector, (len(names), 1)))
        for query, ranking in zip(split.queries, ranker.rank(ranker.references()), strict=True):
            assert ranking.candidates[-1] == 0 and len(ranking.candidates) == len(query.candidates)
            assert not any(measure(query, ranker.miss(query)).values())


def test_a_tie_in_the_gallery_goes_against_the_target():
    names = tuple(map(str, range(60)))
    split = Split("s", Path(), (Query("q", "1", "text", ("0",)),), hides_reference=True, gallery=names)
    (ranking,) = Ranker(split, names, np.ones((60, 1))).rank(np.ones((1, 1)))
    assert ranking.gallery == list(names[2:52])


def test_a_gallery_of_circos_size_is_ranked_in_blocks():
    rng, names = np.random.default_rng(0), tuple(map(str, range(123_403)))
    vectors, wanted = (rng.normal(size=(count, 8)).astype(np.float32) for count in (len(names), 800))
    queries = tuple(Query(str(row), "0", "text") for row in range(800))
    ranker = Ranker(Split("s", Path(), queries, gallery=names), names, vectors)
    tracemalloc.start()
    rankings = list(ranker.rank(wanted))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 800 * len(names) * 4 / 4
    for row in (0, 400, 799):
        assert rankings[row].gallery == list(map(str, np.argsort(-vectors @ wanted[row])[:50]))
