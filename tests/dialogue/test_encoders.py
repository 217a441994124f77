"""The frozen encoders that a checkpoint names, and the trained memory that a model starts from."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from camvr import CamvrConfig, CamvrModel, InputError
from camvr.backbones import tiny
from camvr.encoders import tiny as tiny_encoders
from tests.helpers import ENCODERS, FIXTURES, SMALL, assert_close, make_model

each_encoder = pytest.mark.parametrize("key", ENCODERS)


def copy_of(key, folder, *, changed=False):
    shutil.copytree((tiny if key == "text_encoder" else tiny_encoders).folder(ENCODERS[key]), folder)
    if changed:
        path = folder / "model.safetensors"
        save_file({name: -weight for name, weight in load_file(path).items()}, path, {"format": "pt"})
    return str(folder)


def test_a_checkpoint_names_its_encoders_and_a_tiny_backbone_gets_tiny_ones(tmp_path):
    CamvrModel.from_backbone("tiny:llava").save_pretrained(tmp_path)
    saved = json.loads((tmp_path / "camvr_config.json").read_text())
    assert saved.items() >= ENCODERS.items() and all(saved["encoders"][kind]["digest"] for kind in ("text", "picture"))


@each_encoder
def test_a_moved_encoder_is_accepted_and_a_missing_or_other_one_is_not(key, pictures, tmp_path):
    model = make_model(**{key: copy_of(key, tmp_path / "first")})
    model.save_pretrained(folder := tmp_path / "checkpoint")
    state = model.remember("Look.", "OK.", pictures[0])
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    with pytest.raises(InputError, match=f"first.*give its folder as {key}"):
        CamvrModel.from_pretrained(folder)
    loaded = CamvrModel.from_pretrained(folder, dtype="float32", **{key: moved})
    assert_close(*(one.score_answers("Why?", ["red"], pictures[1], state) for one in (loaded, model)), 1e-5)
    other = copy_of(key, tmp_path / "other", changed=True)
    with pytest.raises(InputError, match=f"trained with another {key}"):
        CamvrModel.from_pretrained(folder, **{key: other})
    with pytest.raises(InputError, match="made by another model"):
        make_model(**{key: other}).recall("Why?", state=state)


@each_encoder
def test_a_model_of_another_kind_is_no_encoder(key):
    with pytest.raises(InputError, match=key):
        make_model(**{key: str(FIXTURES / "tiny-smolvlm")})


def test_a_long_text_is_encoded_to_its_end_and_alike_in_any_batch():
    encoder, long = make_model().encoders.text, "Is it red? " * 100
    pairs = [(long + "dog", "Yes."), (long + "star", "Yes."), ("", ""), ("Hi", "")]
    together = list(encoder._encode(pairs, False))
    assert len(together[0].words) > encoder.max_length and not torch.equal(together[0].vectors, together[1].vectors)
    for pair, encoded in zip(pairs, together, strict=True):
        assert_close(next(encoder._encode([pair], False)).vectors, encoded.vectors, 1e-5)


@pytest.mark.parametrize("change", [{}, {"picture_encoder": None}, {"recall_tokens": 0}], ids=str)
def test_memory_from_takes_the_vcmu_of_a_checkpoint_for_another_backbone(checkpoint, change):
    config = CamvrConfig(**SMALL | change, memory_from=str(checkpoint))
    adapter, source = CamvrModel.from_backbone("tiny:llava", config).adapter, make_model(lora=True).adapter
    own, trained = adapter.vcmu.state_dict(), source.vcmu.state_dict()
    alike = [name for name in own if own[name].shape == trained[name].shape]
    assert all(torch.equal(own[name], trained[name]) for name in alike) and len(alike) >= len(own) - 2 * len(change)
    assert not adapter.outward.weight.any()  # so it still does no harm


def test_a_memory_that_does_not_fit_is_refused(checkpoint, tmp_path):
    make_model(use_memory=False).save_pretrained(tmp_path / "focus")
    other = copy_of("text_encoder", tmp_path / "other", changed=True)
    for source, change, message in (
        (checkpoint, {"memory_dim": 16}, "trained with memory_dim 32"),
        (checkpoint, {"text_encoder": other}, "trained with text_encoder tiny:sentences"),
        (tmp_path / "focus", {}, "no memory of today's kind"),
        (FIXTURES / "v2" / "checkpoint", {}, "no memory of today's kind"),
        (tmp_path, {}, "not a camvr checkpoint"),
    ):
        with pytest.raises(InputError, match=message):
            make_model(memory_from=str(source), **change)


def test_the_shipped_memory_is_passed_over_with_a_warning_for_another_encoder(tmp_path, caplog):
    own = {"text_encoder": copy_of("text_encoder", tmp_path / "own")}
    assert make_model(**own).fingerprint() == make_model(memory_from="none", **own).fingerprint()
    assert caplog.text.count("The memory starts untrained") == 1


def test_a_checkpoint_does_not_need_the_one_that_its_memory_came_from(checkpoint, tmp_path):
    model = make_model(memory_from=str(shutil.copytree(checkpoint, tmp_path / "source")))
    model.save_pretrained(tmp_path / "own")
    shutil.rmtree(tmp_path / "source")
    assert CamvrModel.from_pretrained(tmp_path / "own").fingerprint() == model.fingerprint()
