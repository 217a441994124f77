"""`embed_pictures`, which training and the benchmarks use."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageOps

from camvr.plumbing.errors import InputError
from camvr.retrieval.index import ImageEntry, ImageIndex, build_index, embed_pictures, store_vectors
from tests.retrieval.index_helpers import album, contents, draw, embed, part, tiny


@pytest.fixture(autouse=True)
def empty_cache(own_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("CAMVR_CACHE", str(tmp_path / "default"))


@pytest.fixture
def entries(tmp_path):
    return [ImageEntry(path.name, path) for path in sorted(album(tmp_path / "photos", 5).iterdir())]


def encoded_by(task):
    """The task's result, and how many pictures the model saw."""
    sizes = []
    with tiny().model.visual_projection.register_forward_hook(lambda _, __, output: sizes.append(len(output))):
        return task(), sum(sizes)


def check(entries, cache, encoded):
    vectors, seen = encoded_by(lambda: embed_pictures(tiny(), entries, cache))
    pictures = [entry.prepare(Image.open(entry.path)) if entry.prepare else entry.path for entry in entries]
    np.testing.assert_allclose(vectors, embed(*pictures), atol=1e-5)
    assert (vectors.dtype, seen) == (np.float32, encoded)


def test_order_repeats_and_nothing_forgotten(entries, tmp_path):
    cache = tmp_path / "cache"
    check([entries[2], entries[0], entries[2]], cache, 2)
    check(entries[3:], cache, 2)
    draw(entries[4].path, 100)
    check(entries[::-1], cache, 2)
    check(entries, cache, 0)
    os.truncate(part(cache, "vectors"), part(cache, "vectors").stat().st_size - 1)
    check(entries, cache, 1)
    assert embed_pictures(tiny(), [], cache).shape == (0, 24)


def test_files_and_variants_are_told_apart(entries):
    first, second = entries[0].path, entries[1].path
    plain = [ImageEntry("a", first), ImageEntry("a", second), ImageEntry("b", first)]
    flipped = [ImageEntry("a", first, ImageOps.flip), ImageEntry("a", second, ImageOps.flip)]
    for encoded in (5, 0):
        check([*plain, *flipped, ImageEntry("b", first, ImageOps.mirror)], None, encoded)
    assert not np.allclose(embed_pictures(tiny("blip"), plain), embed_pictures(tiny(), plain))


def test_missing_files_fail_first_and_unreadable_ones_keep_the_rest(entries, tmp_path):
    others = [ImageEntry("x", tmp_path / f"{number}.png") for number in range(5)]
    with pytest.raises(InputError, match=r"5 of 10 pictures are missing: .*0.png, .*2.png, and 2 more"):
        embed_pictures(tiny(), entries + others)
    assert not (tmp_path / "default").exists()
    for entry in others:
        entry.path.touch()
    with pytest.raises(InputError, match=r"5 of the pictures cannot be used.*0.png is not in a known.*2 more"):
        embed_pictures(tiny(), entries + others)
    check(entries, None, 0)


def test_an_index_is_read_and_left_alone(entries, tmp_path):
    index = tmp_path / "index"
    build_index(tmp_path / "photos", index, tiny())
    before = contents(index)
    check([*entries, ImageEntry("copy", shutil.copy(entries[0].path, tmp_path))], index, 0)
    draw(entries[0].path, 100)
    for encoded in (2, 0):
        check([*entries, ImageEntry("flipped", entries[1].path, ImageOps.flip)], index, encoded)
    assert contents(index) == before


def test_a_cache_is_not_mistaken_for_anything_else(entries, tmp_path):
    cache = tmp_path / "cache"
    check(entries, cache, 5)
    for attempt, message in [
        (lambda: embed_pictures(tiny("blip"), entries, cache), "tiny:clip.*tiny:blip"),
        (lambda: embed_pictures(tiny(), entries, tmp_path / "photos"), "is not empty"),
        (lambda: build_index(tmp_path / "photos", cache), "cache of embeddings"),
        (lambda: ImageIndex.open(cache), "cache of embeddings"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()


def test_the_first_rank_does_the_work(entries):
    with ThreadPoolExecutor() as pool:
        results, seen = encoded_by(lambda: list(pool.map(lambda _: embed_pictures(tiny(), entries), range(3))))
    assert seen == 5 and all(np.array_equal(result, results[0]) for result in results)


def test_seeding(entries):
    vectors = embed(*(entry.path for entry in entries))
    for wrong, message in [(vectors[1:], "shape"), (vectors * 2, "length 1"), (vectors * np.nan, "finite")]:
        with pytest.raises(InputError, match=message):
            store_vectors(tiny().identity, entries, wrong)
    store_vectors(tiny().identity, entries, vectors)
    check(entries, None, 0)
