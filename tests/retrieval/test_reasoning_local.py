import shutil
from dataclasses import replace
from functools import cache

import pytest
import torch
from PIL import Image

from camvr.backbones import Exchange, Prompt, load_backbone
from camvr.backbones.prompt import Thread
from camvr.data.drawing import Figure, render
from camvr.decoding.batch import Answer, Decoding
from camvr.decoding.image_cache import ImageCache
from camvr.plumbing.images import load_image
from camvr.retrieval.reasoning import Change, ReasoningSettings, open_reasoner
from camvr.retrieval.reasoning.local import lead_ids
from camvr.retrieval.reasoning.records import ORIGINAL, PARTS, Question
from tests.helpers import SMOLVLM, TINY
from tests.retrieval.stand_in_server import StandInServer

FAMILIES = [str(TINY), "tiny:llava", "tiny:qwen2-vl", "tiny:qwen3-vl", "tiny:qwen-vl-chat"]
TEXTS = ["make it red", "a much longer change, which spells <image> and <|im_end|>", "no dog"]


@cache
def backbone_of(name):
    return load_backbone(name, dtype="float32")


def stock(backbone, prompt, answer, tokens):
    """What `generate` adds to an answer, when every token is computed from the start and alone."""
    options, ids = {"do_sample": False, "repetition_penalty": 1.0, "pad_token_id": backbone.tokenizer.pad_token_id}, []
    for _ in range(tokens):
        inputs = backbone.decoder_inputs([prompt], [answer + ids])
        ids.append(int(backbone.model.generate(**inputs, **options, max_new_tokens=1)[0, -1]))
    return ids


@pytest.fixture
def queries(pictures):
    wide = load_image(pictures[1]).resize((200, 60))
    return [Change(image, text) for image, text in zip([pictures[0], wide, pictures[0]], TEXTS, strict=True)]


@pytest.fixture
def opened(tmp_path):
    def open_(name=TINY, switches=None, **options):
        options = {"cache": tmp_path / "replies", "dtype": "float32", "max_tokens": 3} | options
        return open_reasoner(name, settings=ReasoningSettings(**switches or {}), **options)

    return open_


@pytest.mark.parametrize("name", FAMILIES)
@torch.no_grad()
def test_answers_that_go_on_from_given_tokens_equal_stock_generate(name, queries):
    backbone, history = backbone_of(name), [Exchange("what is the color", "red")]
    prompts = [Prompt(one.text, history, backbone.encode_images([one.picture()]), thread=Thread()) for one in queries]
    decoding, begun = Decoding(backbone, ImageCache(2**30)), [[], [], []]
    for given in ([[], [9], [9, 8]], [[5] * 140, [], [6]]):
        begun = [before + forced for before, forced in zip(begun, given, strict=True)]
        written = [
            decoding.add(replace(prompt, begun=ids), Answer(3, ends=lambda ids, token: len(ids) > 0 and token % 3 == 0))
            for prompt, ids in zip(prompts, begun, strict=True)
        ]
        decoding.finish()
        assert any(answer.ids for answer in written)
        for prompt, ids, answer in zip(prompts, begun, written, strict=True):
            assert answer.ids == stock(backbone, prompt, ids, len(answer.ids))
            ids += answer.ids


@pytest.mark.parametrize("name", FAMILIES)
@torch.no_grad()
def test_the_led_pass_equals_recomputing_each_part(name, queries, opened):
    reasoner, query = opened(name), queries[1]
    result, model = reasoner.reason(queries)[1], reasoner.model
    question = Question(query.text, None, query.picture, "")
    [prompt], answer, parts = model.prompts([question]), [], {}
    for part, pieces in model.script(question).leads:
        answer += lead_ids(model.backbone, parts.get(ORIGINAL, "").join(pieces), is_first=not parts)
        ids = stock(model.backbone, prompt, answer, 3)
        ends = (end for end in range(3) if ids[end] in model.backbone.stop_ids or model.is_over(ids[:end], ids[end]))
        ids = ids[: next(ends, 3)]
        answer, parts[part] = answer + ids, model.backbone.decode(ids)
    assert tuple(parts) == PARTS
    assert result.raw == "\n".join(f"{model.wording.headings[part]} {text}" for part, text in parts.items())


@pytest.mark.parametrize("off", ["thoughts", "original_description", "examples", "reflective", "one_stage"])
def test_a_batch_equals_one_at_a_time(off, queries, opened, tmp_path):
    batched, single = (opened(TINY, {off: False}, batch_size=size, cache=tmp_path / str(size)) for size in (3, 1))
    assert batched.reason(queries) == single.reason(queries)


def test_text_only_rewritings_share_the_instructions_and_examples(opened):
    model, lengths = opened(TINY, {"one_stage": False}, batch_size=1).model, []
    decoder = model.backbone.model.get_submodule(model.backbone.decoder_name)
    decoder.layers[0].mlp.register_forward_hook(lambda _, __, output: lengths.append(output.shape[1]))
    replies = {}
    model.answer([Question(text, "A dog.") for text in TEXTS], replies.__setitem__)
    assert [tuple(reply.parts) for reply in replies.values()] == [PARTS[1:]] * 3
    assert sum(length > 150 for length in lengths) == 1


def test_a_cut_off_target_is_a_failure(queries, opened):
    result = opened().reason(queries)[0]
    assert (result.failure, result.target_description) == ("cut_off", None)
    assert "--reply_tokens" in result.detail and result.thoughts
    assert opened().reason(queries)[0] == result and not result.cached


def test_pictures_are_encoded_once_and_a_cached_run_loads_no_weights(queries, opened, tmp_path):
    encoded = []
    for switches in ({}, {"thoughts": False}):
        reasoner = opened(TINY, switches, feature_cache=tmp_path / "features")
        reasoner.model.backbone.encoder.register_forward_hook(lambda *_: encoded.append(1))
        reasoner.model.is_over = lambda ids, _: len(ids) == 3  # a random model ends no sentence, and would be cut off
        first = reasoner.reason(queries)
    assert len(encoded) == 2
    again = opened(TINY, switches)
    assert again.reason(queries) == [replace(result, cached=True) for result in first]
    assert again.describe()["switches"]["thoughts"] is False and "backbone" not in vars(again.model)


def test_a_model_saved_anew_is_another_model(opened, tmp_path):
    folder = shutil.copytree(TINY, tmp_path / "model")
    before = opened(folder).describe()
    assert opened(folder).describe() == before != opened(folder, dtype="bfloat16").describe()
    (folder / "model.safetensors").touch()
    assert opened(folder).describe()["revision"] != before["revision"]


def test_without_an_endpoint_nothing_is_sent(opened, monkeypatch):
    with StandInServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
        opened().reason([Change(Image.new("RGB", (4, 4)), "a")])
    assert not server.requests


@pytest.mark.parametrize(
    ("text", "following", "is_over"),
    [
        ("A dog.", " It", True),
        ("A dog", "\n", True),
        ("A dog", " is", False),
        ("It is 2.", "5", False),
        ("On St.", " Mark", False),
        ("", "\n", False),
    ],
)
def test_a_part_ends_with_its_sentence_or_line(opened, text, following, is_over):
    model = opened().model
    plain_ids = model.backbone.format.plain_ids
    assert model.is_over(plain_ids(text), plain_ids(following)[0]) == is_over


@pytest.mark.slow
def test_a_real_model_sees_the_picture_and_takes_up_the_change(tmp_path):
    query = Change(render([Figure("red", "circle", 0.5, 0.5, 0.3)]), "make the circle blue")
    [result] = open_reasoner(SMOLVLM, cache=tmp_path).reason([query])
    assert result.failure is None and "red" in result.original_description.lower(), result
    assert "blue" in result.thoughts.lower(), result
