"""Searching an index, states and checkpoints."""

import json
import shutil
from copy import deepcopy

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from camvr import ImageIndex, InputError, MaqiuConfig, MaqiuModel, SearchState, build_index
from camvr.data.scenes import build_scenes
from camvr.encoders import tiny
from camvr.retrieval.maqiu.gallery import Gallery
from tests.helpers import FIXTURES, assert_close, scramble
from tests.retrieval.made import ROUNDS, make_head, random_gallery

FUSIONS = ["memory", "mean", "signed", "sim_agg", "iws", "icf"]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    build_scenes(folder / "scenes", train=10, val=1, test=1)
    build_index(folder / "scenes", folder / "index", "tiny:blip", dtype="float32")
    return ImageIndex.open(folder / "index")


def converse(model, index, rounds, state=None):
    results = []
    for text in rounds:
        results.append(model.search(index, text, state, top=3))
        state = results[-1].state
    return results


@pytest.mark.parametrize("fusion", FUSIONS)
def test_round_by_round_in_an_index_is_the_training_pass(index, fusion):
    model, vectors = make_head(fusion=fusion), index.vectors(slice(None))
    queries = model([ROUNDS], Gallery(torch.from_numpy(vectors))).queries[0].detach().numpy()
    for result, query in zip(converse(model.train(), index, ROUNDS), queries, strict=True):
        np.testing.assert_allclose(result.query, query, atol=1e-5)
        assert [hit.path for hit in result.hits] == [index.path(row) for row in np.argsort(-vectors @ query)[:3]]
    assert model.training and not model.encoder.training


@pytest.mark.parametrize("fusion", FUSIONS)
@pytest.mark.parametrize("text_encoder", [False, True])
def test_a_stored_model_and_state_go_on_as_they_would_have(index, tmp_path, fusion, text_encoder):
    model = make_head(fusion=fusion)
    if text_encoder:
        model.unfreeze_text_encoder()
        scramble(model)
    results = converse(model, index, ROUNDS)
    model.save_pretrained(tmp_path / "head")
    results[3].state.save(tmp_path / "state.safetensors")
    loaded = MaqiuModel.for_index(index, tmp_path / "head", dtype="float32")
    again = converse(loaded, index, ROUNDS[4:], SearchState.load(tmp_path / "state.safetensors"))
    np.testing.assert_allclose(again[-1].query, results[-1].query, atol=1e-6)
    assert again[-1].state.rounds == tuple(ROUNDS)
    names = load_file(tmp_path / "head" / "maqiu_model.safetensors")
    assert any("text_encoder" in name for name in names) == text_encoder and not any("vision" in n for n in names)


def test_a_state_is_a_value(index):
    model = make_head()
    state = converse(model, index, ROUNDS[:4])[-1].state
    before, first = deepcopy(state), model.search(index, "snow? yes", state)
    assert model.search(index, "snow? no", state).hits != first.hits == model.search(index, "snow? yes", state).hits
    assert_close((*state.carried, state.seen), (*before.carried, before.seen), 0)


def test_a_state_is_refused_by_other_weights_or_settings(index):
    state = make_head().search(index, "a bus").state
    for other in (make_head(seed=1), make_head(recall_count=1)):
        with pytest.raises(InputError, match="another model"):
            other.search(index, "red", state)


def test_bad_arguments_are_refused(index, tmp_path):
    model = make_head()
    (tmp_path / "text").write_text("no")
    for call, phrase in [
        (lambda: model.search(index, "a bus", top=0), "top must"),
        (lambda: model.search("photos.index", "a bus"), "ImageIndex.open"),
        (lambda: model.search(index, ["a bus"]), "must be text"),
        (lambda: model.search(index, "red", model.search(index, "a bus")), "result.state"),
        (lambda: make_head("tiny:clip").search(index, "a bus"), "tiny:clip"),
        (lambda: SearchState.load(tmp_path / "text"), "safetensors"),
        (lambda: SearchState.load(FIXTURES / "v1" / "state.safetensors"), "not a search state"),
        (lambda: MaqiuModel.from_pretrained(FIXTURES / "v1" / "checkpoint"), "not a trained search head"),
        (lambda: MaqiuConfig(memory_dim=30), "multiple of 4"),
        (lambda: MaqiuConfig(fusion="sum"), "fusion must be"),
    ]:
        with pytest.raises(InputError, match=phrase):
            call()


def test_switches_change_a_trained_head_as_its_config_would(tmp_path):
    model = make_head()
    model.save_pretrained(tmp_path / "head")
    switches = {"use_recall": "false", "use_visual_history": False}
    switched = MaqiuModel.from_pretrained(tmp_path / "head", switches=switches, dtype="float32")
    plain, gallery = make_head(use_recall=False, use_visual_history=False), random_gallery(model)
    assert not plain.head.load_state_dict(model.head.state_dict(), strict=False).missing_keys
    assert_close(switched([ROUNDS], gallery), plain([ROUNDS], gallery), 1e-6)
    switched.save_pretrained(tmp_path / "again")
    assert MaqiuModel.from_pretrained(tmp_path / "again").config.use_visual_history
    plain.save_pretrained(tmp_path / "plain")
    for name, switch in (("plain", {"use_visual_history": True}), ("head", {"memory_tokens": 3})):
        with pytest.raises(InputError, match=next(iter(switch))):
            MaqiuModel.from_pretrained(tmp_path / name, switches=switch)


def test_a_checkpoint_must_be_whole_and_have_its_own_encoder(tmp_path):
    make_head().save_pretrained(folder := tmp_path / "head")
    moved = shutil.copytree(tiny.folder("tiny:blip"), tmp_path / "moved")
    assert MaqiuModel.from_pretrained(folder, encoder=moved).fingerprint() == make_head().fingerprint()
    with pytest.raises(InputError, match="was trained on the encoder tiny:blip"):
        MaqiuModel.from_pretrained(folder, encoder="tiny:clip")
    weights = load_file(folder / "maqiu_model.safetensors")
    save_file({name: weights[name] for name in weights if name != "head.tokens"}, folder / "maqiu_model.safetensors")
    with pytest.raises(InputError, match=r"missing, such as head\.tokens"):
        MaqiuModel.from_pretrained(folder)
    config = json.loads((folder / "maqiu_config.json").read_text())
    (folder / "maqiu_config.json").write_text(json.dumps(config | {"format_version": 3}))
    with pytest.raises(InputError, match="upgrade"):
        MaqiuModel.from_pretrained(folder)


def test_a_shared_encoder_is_not_changed_by_a_checkpoint(tmp_path):
    model = make_head()
    model.unfreeze_text_encoder()
    scramble(model).save_pretrained(tmp_path)
    encoder = make_head().encoder
    before = encoder.embed_texts(ROUNDS)
    loaded = MaqiuModel.from_pretrained(tmp_path, encoder=encoder)
    np.testing.assert_array_equal(encoder.embed_texts(ROUNDS), before)
    np.testing.assert_array_equal(loaded.encoder.embed_texts(ROUNDS), model.encoder.embed_texts(ROUNDS))


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_stored_head_and_state_continue_their_search(index, version):
    folder = FIXTURES / version / "maqiu"
    model = MaqiuModel.from_pretrained(folder, dtype="float32")
    result = model.search(index, ROUNDS[4], SearchState.load(folder / "state.safetensors"))
    np.testing.assert_allclose(result.query, json.loads((folder / "expected.json").read_text()), atol=1e-4)


def test_a_v1_head_that_is_saved_again_still_takes_its_states(index, tmp_path):
    folder = FIXTURES / "v1" / "maqiu"
    MaqiuModel.from_pretrained(folder, dtype="float32").save_pretrained(tmp_path)
    model = MaqiuModel.from_pretrained(tmp_path, dtype="float32")
    result = model.search(index, ROUNDS[4], SearchState.load(folder / "state.safetensors"))
    np.testing.assert_allclose(result.query, json.loads((folder / "expected.json").read_text()), atol=1e-4)


def test_a_v1_search_with_no_head_goes_on_as_the_mean_of_its_rounds(index):
    model, state = MaqiuModel.for_index(index, dtype="float32"), SearchState.load(FIXTURES / "v1" / "mean.safetensors")
    query = model.encoder.embed_texts(ROUNDS[:4]).sum(axis=0)
    result = converse(model, index, ROUNDS[2:4], state)[-1]
    np.testing.assert_allclose(result.query, query / np.linalg.norm(query), atol=1e-5)
    with pytest.raises(InputError, match="another model"):
        make_head().search(index, "red", state)


@pytest.mark.parametrize(
    ("rounds", "same_as"),
    [
        (["a street", "any cars? no", "sorry, there is a car"], ["a street", "cars"]),
        (["a street", "a red car", "a dog", "no cars"], ["a street", "a dog", "no cars"]),
        (["a street", "no cars", "actually yes"], ["a street", "cars"]),
        (["a street", "a dog", "no buses", "never mind the bus"], ["a street", "a dog"]),
    ],
)
def test_a_later_round_takes_an_earlier_one_back(index, rounds, same_as):
    model = MaqiuModel.for_index(index, dtype="float32")
    np.testing.assert_allclose(*(converse(model, index, own)[-1].query for own in (rounds, same_as)), atol=1e-5)


def test_a_trained_head_leaves_round_0_and_descriptions_to_the_encoder(index):
    model = make_head(phrase_words=4)
    rounds = ["a red bus waits at a stop in town", "two men stand beside a long red bus", "a dog"]
    means = model.encoder.embed_texts(rounds).cumsum(axis=0)
    found = np.stack([result.query for result in converse(model, index, rounds)])
    cosines = (found * means).sum(axis=1) / np.linalg.norm(means, axis=1)
    assert cosines[:2] == pytest.approx(1, abs=1e-5) and cosines[2] < 0.999
    np.testing.assert_allclose(model.search(index, "a dog").query, model.encoder.embed_texts(["a dog"])[0], atol=1e-5)


def test_a_denial_weighs_more_in_use_and_not_in_training():
    plain, heavy = make_head(dropout=0), make_head(dropout=0, denial_weight=5)
    gallery, dialogues = random_gallery(plain), [["a bus", "a dog", "no cars"]]
    first, second = (model(dialogues, gallery).queries[0] for model in (plain, heavy))
    assert torch.equal(first[:2], second[:2]) and not torch.allclose(first[2], second[2], atol=1e-3)
    assert_close(heavy.train()(dialogues, gallery).queries[0], first, 1e-6)
