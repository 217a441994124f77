"""Search, against brute force."""

import os
import sys

import numpy as np
import pytest
import torch

from camvr.plumbing.errors import InputError
from camvr.retrieval.index import ImageIndex, approximate, build_index, image_index
from eval.benchmarks import index_scale
from tests.retrieval.index_helpers import album, part, put, tiny


@pytest.fixture(scope="module")
def data():
    space = index_scale.Space(32, topics=50)
    return np.concatenate(list(space.pictures(6000))), space.queries(20)


def assert_brute_force(found, vectors, queries, top):
    scores = queries.astype(np.float64) @ vectors.T
    rows = np.argsort(-scores, kind="stable")[:, :top]
    np.testing.assert_array_equal(found[1], rows)
    np.testing.assert_allclose(found[0], np.take_along_axis(scores, rows, 1), atol=1e-5)


@pytest.mark.parametrize("exact", [True, False, None])
def test_search_through_additions_and_rows_that_are_away(tmp_path, data, exact, monkeypatch):
    monkeypatch.setattr(image_index, "_SCORES_AT_ONCE", 20_000)  # several blocks of queries
    vectors, queries = data
    assert_brute_force(put(tmp_path, vectors[:5000]).search(queries, 5, exact=exact), vectors[:5000], queries, 5)
    stored = part(tmp_path, "vectors")
    gone = np.argsort(-vectors @ queries[0])[:1200]  # every candidate of the first query
    index = put(tmp_path, vectors[5000:], without=gone)
    assert_brute_force(index.search(queries, 5, exact=exact), np.delete(vectors, gone, 0), queries, 5)
    assert part(tmp_path, "vectors") == stored and index._stored.manifest.faiss_trained_at == 5000


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("top", [1, 7, 500])
def test_ties_go_to_the_earlier_row(tmp_path, exact, top):
    vectors = np.random.default_rng(0).integers(-1, 2, (60, 3)).astype(np.float32)
    queries = np.array([[1, 0, 0], [0, 0, 0], [-1, 2, 1]], np.float32)
    assert_brute_force(put(tmp_path, vectors).search(queries, top, exact=exact), vectors, queries, top)


@pytest.mark.parametrize("count", [1, 3, 20])
def test_exact_search_shared_among_threads(tmp_path, data, count, monkeypatch):
    monkeypatch.setattr(image_index, "_NUMBERS_PER_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    vectors, queries = data[0][:1000], data[1][:count]
    assert_brute_force(put(tmp_path, vectors, approximate_from=2000).search(queries, 4), vectors, queries, 4)


def test_a_stored_vector_that_has_turned_to_nan(tmp_path, data):
    put(tmp_path, data[0][:600], approximate_from=2000)
    with part(tmp_path, "vectors").open("r+b") as file:
        file.seek(data[0][0].nbytes)
        file.write(np.float32("nan").tobytes())
    with pytest.raises(InputError, match="not numbers"):
        ImageIndex.open(tmp_path).search(data[1], 1)


def test_a_width_that_the_codes_do_not_divide(tmp_path):
    space = index_scale.Space(259, topics=20)
    vectors, queries = next(space.pictures(1500)), space.queries(5)
    assert_brute_force(put(tmp_path, vectors).search(queries, 3, exact=False), vectors, queries, 3)


def test_odd_queries(tmp_path, data):
    index = put(tmp_path, data[0][:1])
    assert index.search(data[1], 3)[1].tolist() == [[0]] * 20
    assert index.search(np.empty((0, 32)), 3)[1].shape == (0, 1) and index.vectors([]).shape == (0, 32)
    for queries, top, message in [(data[1][0], 1, "shape"), (data[1] * np.nan, 1, "NaN"), (data[1], 0, "top")]:
        with pytest.raises(InputError, match=message):
            index.search(queries, top)


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 100), lambda path: os.truncate(path, 0)])
def test_a_lost_faiss_file_is_reported_and_made_again(tmp_path, data, harm, caplog):
    vectors, queries = data[0][:100], data[1]
    put(tmp_path, vectors)
    harm(part(tmp_path, "faiss"))
    index = ImageIndex.open(tmp_path)
    with pytest.raises(InputError, match="missing or damaged"):
        index.search(queries, 5, exact=False)
    for _ in range(2):
        assert_brute_force(index.search(queries, 5), vectors, queries, 5)
    assert caplog.text.count("searches are exact") == 1
    assert_brute_force(put(tmp_path, vectors[:0]).search(queries, 5, exact=False), vectors, queries, 5)


def test_without_faiss(tmp_path, data, monkeypatch, caplog):
    (vectors, queries), folder = data, tmp_path / "index"
    put(folder, vectors[:50])
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "faiss", None)
        index = put(folder, vectors[50:100])
        assert_brute_force(index.search(queries, 5), vectors[:100], queries, 5)
        assert caplog.text.count("pip install faiss-cpu") == 2
        with pytest.raises(InputError, match="pip install faiss-cpu"):
            index.search(queries, 5, exact=False)
        with pytest.raises(InputError, match="pip install faiss-cpu"):
            build_index(album(tmp_path / "photos", 1), tmp_path / "other", tiny(), approximate=True)
    # The faiss file now lacks half the vectors.
    assert_brute_force(index.search(queries, 5, exact=False), vectors[:100], queries, 5)


def test_a_small_index_has_no_faiss_file(tmp_path, data, caplog):
    index = put(tmp_path, data[0][:50], approximate_from=51)
    index.search(data[1], 5)
    assert not caplog.text
    with pytest.raises(InputError, match="--approximate"):
        index.search(data[1], 5, exact=False)


def test_a_large_index_visits_some_of_its_cells_and_finds_most_of_the_best(tmp_path, data, monkeypatch):
    monkeypatch.setattr(approximate, "_LEAST_SCANNED", 1500)
    index = put(tmp_path, data[0])
    lists = approximate.require_faiss().extract_index_ivf(index._codes)
    assert lists.nprobe <= 0.6 * lists.nlist
    found, best = (index.search(data[1], 10, exact=exact)[1] for exact in (False, True))
    assert np.mean([np.isin(*pair).mean() for pair in zip(best, found, strict=True)]) >= 0.95


@pytest.mark.parametrize("seed", range(6))
def test_a_batch_finds_what_each_query_does_alone(tmp_path, seed, monkeypatch):
    monkeypatch.setattr(image_index, "_BLOCK", 96)
    rng = np.random.default_rng(seed)
    vectors, queries = (rng.integers(-3, 4, (size, 6)).astype(np.float32) for size in (rng.integers(50, 3000), 12))
    away, top = rng.choice(len(vectors), len(vectors) // 3, replace=False), int(rng.choice([1, 3, 30]))
    index = put(tmp_path, vectors, without=away, approximate_from=9999)
    assert_brute_force(index.search(queries, top), np.delete(vectors, away, 0), queries, top)
