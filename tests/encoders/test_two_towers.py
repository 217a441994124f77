"""One contract for every family, against stock transformers."""

import json
import random
import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from camvr import InputError
from camvr.encoders import tiny
from camvr.encoders.base import split_to_fit
from camvr.encoders.families import load_encoder
from camvr.plumbing.images import load_image
from tests.helpers import assert_close

TEXTS = ["a red bus", "is it raining? no, it is sunny", "x"]


@pytest.fixture(scope="module", params=tiny.BUILDERS)
def encoder(request):
    return load_encoder(request.param, dtype="float32")


def stock_cosines(name, texts, pictures):
    folder, processor = tiny.folder(name), transformers.AutoProcessor.from_pretrained(tiny.folder(name))
    padding = {"padding": "max_length", "max_length": 64} if name == "tiny:siglip" else {"padding": True}
    inputs = processor(text=texts, images=pictures, return_tensors="pt", **padding)
    ids, pixels = inputs["input_ids"], inputs["pixel_values"]
    if name == "tiny:blip":
        model = transformers.BlipForImageTextRetrieval.from_pretrained(folder)
        return model(ids, pixels, use_itm_head=False, attention_mask=inputs["attention_mask"]).itm_score
    output = transformers.AutoModel.from_pretrained(folder)(input_ids=ids, pixel_values=pixels)
    return output.image_embeds @ output.text_embeds.T


def test_cosines_are_those_of_stock_transformers(encoder, pictures):
    loaded = [load_image(path) for path in pictures]
    cosines = encoder.embed_pixels([encoder.preprocess(one) for one in loaded]) @ encoder.embed_texts(TEXTS).T
    assert_close(torch.from_numpy(cosines), stock_cosines(encoder.identity.name, TEXTS, loaded).detach(), 1e-5)


def test_a_text_does_not_depend_on_its_batch(encoder):
    for text, row in zip(TEXTS, encoder.encode_text(TEXTS).rows(), strict=True):
        assert row.mask.sum() == encoder.count_tokens(text)
        assert_close(row, encoder.encode_text([text]).rows()[0], 1e-5)


def test_a_lone_text_is_a_list_of_one(encoder):
    np.testing.assert_array_equal(encoder.embed_texts("a dog"), encoder.embed_texts(["a dog"]))


def test_the_end_of_a_long_text_counts_unless_it_is_cut(encoder):
    texts = ["one more thing. " * encoder.max_tokens + ending for ending in ("a cat", "the sea")]
    whole, cut = encoder.embed_texts([*texts, "x"]), encoder.embed_texts(texts, cut=True)
    assert np.abs(whole[0] - whole[1]).max() > 1e-5 > np.abs(cut[0] - cut[1]).max()
    np.testing.assert_allclose(np.linalg.norm(whole, axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(whole[2], encoder.embed_texts(["x"])[0], atol=1e-5)


def test_pieces_fit_and_keep_every_character():
    rng = random.Random(0)
    for _ in range(300):
        text, most = "a" + "".join(rng.choices("abcdefgh  .,\n。猫", k=rng.randint(0, 300))), rng.randint(1, 60)
        pieces = split_to_fit(text, lambda piece, most=most: len(piece) <= most)
        assert all(0 < len(piece) <= most for piece in pieces)
        assert "".join("".join(pieces).split()) == "".join(text.split())


def test_a_typed_special_token_is_text(encoder):
    marker = encoder.tokenizer.eos_token or encoder.tokenizer.sep_token
    first, second = encoder.embed_texts([f"a {marker} cat", f"a {marker} sea"])
    assert encoder.count_tokens(marker) > 3 and np.abs(first - second).max() > 1e-4


@pytest.mark.parametrize("text", ["", " \n", None, "a" * 20_001, "caf\udce9"], ids=range(5))
def test_a_bad_query_is_refused(encoder, text):
    with pytest.raises(InputError, match="query"):
        encoder.encode_text([text])


@pytest.mark.parametrize("size", [(1, 1), (40, 3), (3, 40), (40, 1)])
def test_a_thin_picture_keeps_its_colour(encoder, size):
    thin, square = (encoder.preprocess(Image.new("RGB", own, (200, 30, 90))) for own in (size, (20, 20)))
    assert_close(thin, square)


def test_a_strip_is_cropped_before_clip_scales_it_up():
    """Scaled first, this one would be 2.6 billion pixels."""
    encoder, strip = load_encoder("tiny:clip"), Image.new("RGB", (10_000_000, 1), "blue")
    strip.paste("red", (4_999_995, 0, 5_000_005, 1))
    assert_close(encoder.preprocess(strip), encoder.preprocess(Image.new("RGB", (16, 16), "red")))


def test_the_digest_follows_the_weights_and_not_their_place_or_precision(encoder, tmp_path):
    copy = shutil.copytree(tiny.folder(encoder.identity.name), tmp_path / "copy")
    assert load_encoder(copy, dtype="bfloat16").identity.digest == encoder.identity.digest
    weights = load_file(copy / "model.safetensors")
    for tower in ("vision", "text"):
        name = next(name for name in weights if name.startswith(tower) and weights[name].ndim == 2)
        save_file(weights | {name: weights[name] + 0.05}, copy / "model.safetensors", {"format": "pt"})
        assert load_encoder(copy).identity.digest != encoder.identity.digest


def test_other_models_are_refused_by_name(tmp_path):
    for config, phrase in [
        ({"model_type": "llava"}, "BLIP, CLIP, SigLIP"),
        ({"model_type": "blip", "architectures": ["BlipForConditionalGeneration"]}, "-itm-"),
    ]:
        (tmp_path / "config.json").write_text(json.dumps(config))
        with pytest.raises(InputError, match=phrase):
            load_encoder(tmp_path)
