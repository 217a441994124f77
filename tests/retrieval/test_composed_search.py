"""Search from a picture and a change, against a real server on 127.0.0.1 and a tiny local model."""

import io
import json

import numpy as np
import pytest

from camvr import ImageIndex, InputError, MaqiuModel, SearchState, build_index, composed_search, open_reasoner
from camvr.data.scenes import build_scenes
from camvr.plumbing.images import load_image
from camvr.retrieval.composed import UnusableReply
from tests.helpers import assert_refused
from tests.retrieval.made import make_head, wanted_less_denied
from tests.retrieval.stand_in_server import StandInServer, completion, reasoned

TARGET = "a street in deep snow"


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("composed")
    build_scenes(folder / "scenes", train=10, val=1, test=1)
    build_index(folder / "scenes", folder / "index", "tiny:siglip", dtype="float32")
    return ImageIndex.open(folder / "index")


@pytest.fixture(scope="module")
def model(index):
    return MaqiuModel.for_index(index, dtype="float32")


@pytest.fixture
def server():
    with StandInServer(lambda request: reasoned(TARGET)) as server:
        yield server


@pytest.fixture
def reasoner(server, tmp_path):
    return open_reasoner("any", endpoint=server.url, cache=tmp_path / "replies")


@pytest.fixture
def search(camvr, index, server, tmp_path, monkeypatch):
    def run(*words, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        common = ["--endpoint", server.url, "--reply_cache", tmp_path / "replies", "--dtype", "float32", "--top", 12]
        return camvr("search", index.folder, *words, *common)

    return run


def unit(vector):
    return vector / np.linalg.norm(vector)


def ranked(index, query, but):
    return [index.path(row) for row in np.argsort(-index.vectors(slice(None)) @ query) if row != but]


@pytest.mark.parametrize("weight", [0, 0.3])
def test_the_target_description_opens_a_conversation_that_keeps_the_reference(index, model, reasoner, tmp_path, weight):
    first = composed_search(model, index, reasoner, index.path(2), "make it snowy", top=12, reference_weight=weight)
    first.state.save(tmp_path / "state.safetensors")
    second = model.search(index, "at night", SearchState.load(tmp_path / "state.safetensors"), top=12)
    texts, reference = model.encoder.embed_texts([TARGET, "night"]), index.vectors([2])[0]
    for result, text in ((first, texts[0]), (second, unit(texts.sum(axis=0)))):
        query = unit((1 - weight) * text + weight * reference)
        np.testing.assert_allclose(result.query, query, atol=1e-5)
        assert [hit.path for hit in result.hits] == ranked(index, query, but=2)  # Eq. 2
    assert (first.reasoning.thoughts, first.reasoning.target_description) == ("A thought.", TARGET)


def test_a_trained_head_does_not_see_the_reference_in_its_visual_history(index, reasoner):
    head = make_head("tiny:siglip", visual_history=12)
    seen = composed_search(head, index, reasoner, index.path(2), "snowy", reference_weight=1.0).state.seen.numpy()
    assert len(seen) == 11 and not (seen == index.vectors([2])).all(axis=1).any()


def test_the_end_of_a_long_description_counts(index, model, reasoner, server, caplog):
    server.respond = lambda request: reasoned("A wide street with houses. " * 4 + request.change)
    with caplog.at_level("INFO", "camvr"):
        snow, fire = (composed_search(model, index, reasoner, index.path(0), end).query for end in ("snow", "fire"))
    assert np.abs(snow - fire).max() > 1e-4 and "read in 2 pieces" in caplog.text


def test_an_unusable_reply_is_an_error_that_keeps_it(index, model, reasoner, server, search):
    server.respond = lambda request: completion("I would rather write a poem.")
    with pytest.raises(UnusableReply) as caught:
        composed_search(model, index, reasoner, index.path(0), "snowy")
    assert "poem" in caught.value.reasoning.raw
    assert_refused(search("snowy", "--reference", index.path(0), "--reasoner", "any"), "malformed", "nothing was")


def test_nothing_is_paid_for_a_search_that_cannot_run(index, model, reasoner, server):
    for own, options in ((make_head("tiny:clip"), {}), (model, {"top": 0}), (model, {"reference_weight": -1})):
        with pytest.raises(InputError):
            composed_search(own, index, reasoner, index.path(0), "snowy", **options)
    assert not server.requests


@pytest.mark.parametrize("flag", ["--reasoner", "--model"])
def test_every_printed_result_carries_the_reasoning(index, model, search, server, flag):
    words = ["make it snowy", "at night", "--reference", index.path(2), flag, "gpt-4o"]
    hits = json.loads(search(*words, "--json").out)
    query = model.encoder.embed_texts([TARGET, "night"]).sum(axis=0)
    assert [hit["path"] for hit in hits] == ranked(index, query, but=2)
    assert {hit["reasoning"]["target_description"] for hit in hits} == {TARGET}
    assert f"Reflections: A reflection.\nTarget description: {TARGET}\n" in search(*words).out
    assert [(one.body["model"], one.change) for one in server.requests] == [("gpt-4o", "make it snowy")]


def test_what_the_change_takes_away_is_printed(index, search):
    assert "Without: bus" in search("a train, no bus", "--reference", index.path(2), "--reasoner", "any").err


def test_like_starts_from_a_result(index, search, server):
    lines = search("a bus", "-i", "--reasoner", "any", typed="/like 2 in snow\n").out.splitlines()
    chosen = lines[1].split()[-1]
    assert len(lines) == 12 + 4 + 11 and chosen not in "".join(lines[12:])
    sent = np.asarray(server.requests[0].image, float)  # as JPEG
    assert min(map(index.path, range(12)), key=lambda path: np.abs(sent - load_image(path)).mean()) == chosen


def test_undo_goes_back_to_the_reference_until_new_drops_it(index, search, server):
    typed = "/undo\nrainy\n/new\nred\n/undo\nblue\n"
    assert search("snowy", "-i", "--reference", index.path(0), "--reasoner", "any", typed=typed).code == 0
    assert [request.change for request in server.requests] == ["snowy", "rainy"]


def test_a_local_model_reasons_with_no_server(camvr, index, tmp_path):
    flags = ["--reference", index.path(0), "--model", "tiny:llava", "--reply_tokens", 2, "--reply_cache", tmp_path]
    assert_refused(camvr("search", index.folder, "snowy", *flags), "cut_off", "--reply_tokens")


@pytest.mark.parametrize("change", ["remove the cars", "buses instead of cars", "swap the cars for a bus"])
def test_what_the_change_takes_away_is_denied_whatever_the_reasoner_keeps(index, model, reasoner, change):
    found = composed_search(model, index, reasoner, index.path(2), change)
    np.testing.assert_allclose(found.query, wanted_less_denied(model.encoder, [TARGET], "cars"), atol=1e-5)
    assert found.state.rounds == (TARGET, "no cars")
