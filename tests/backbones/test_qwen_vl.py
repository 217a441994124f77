"""The port against what the original code computed, and against the published index and vocabulary."""

import json
import shutil
import unicodedata
from random import Random

import pytest
import torch
from huggingface_hub import save_torch_state_dict
from safetensors.torch import load_file, save_file

from camvr import CamvrConfig, CamvrModel, InputError
from camvr.backbones import Prompt, load_backbone, tiny
from camvr.backbones.loading import open_source
from camvr.backbones.qwen_vl import QwenVL
from camvr.backbones.qwen_vl.weights import name_map, to_native, to_published
from camvr.data import Dialogue, Turn
from camvr.plumbing.files import read_json
from tests.backbones.stock import HELPFUL, qwen_tiktoken
from tests.helpers import OFF, assert_close, make_model


@pytest.fixture(scope="module")
def published(qwen_vl_files):
    return load_backbone(qwen_vl_files / "chat", device_map="meta", dtype="bfloat16")


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(tiny.folder("tiny:qwen-vl-chat"), tmp_path / "copy")


@torch.no_grad()
def test_all_four_outputs_of_the_original(qwen_vl_files):
    model, _ = QwenVL.load_model(open_source(qwen_vl_files / "tiny"), dtype=torch.float32)
    expected = load_file(qwen_vl_files / "tiny" / "expected.safetensors")
    assert_close(model(expected["text_ids"]).logits, expected["text_logits"], 1e-4)
    greedy = model.generate(expected["text_ids"][:, :20], max_new_tokens=6, do_sample=False)
    assert torch.equal(greedy, expected["greedy_ids"])
    tokens = model.resampler(model.vision(expected["pixel_values"]))
    assert_close(tokens, expected["image_tokens"], 1e-4)
    embeddings = model.get_input_embeddings()(expected["image_text_ids"])
    start = expected["image_text_ids"][0].tolist().index(290) + 1
    embeddings[:, start : start + 256] = tokens
    assert_close(model(inputs_embeds=embeddings).logits, expected["image_text_logits"], 1e-4)


def test_weights_go_back_to_the_published_names_unchanged(qwen_vl_files):
    folder = qwen_vl_files / "tiny"
    weights, config = load_file(folder / "model.safetensors"), read_json(folder / "config.json")
    assert_close(to_published(to_native(weights, config), config), weights, 0)


def test_all_853_published_names_fill_the_full_size_model_with_none_left(published, qwen_vl_files):
    index = read_json(qwen_vl_files / "chat" / "pytorch_model.bin.index.json")
    names, parameters = name_map(published.source.config), dict(published.model.named_parameters())
    assert len(names) == 853 and names.keys() == index["weight_map"].keys()
    assert sorted(target for targets in names.values() for target in targets) == sorted(parameters)
    assert sum(weight.nbytes for weight in parameters.values()) == index["metadata"]["total_size"]


def test_the_tokenizer_equals_tiktoken_on_the_real_vocabulary(published, qwen_vl_files):
    original, rng = qwen_tiktoken(qwen_vl_files / "chat" / "qwen.tiktoken"), Random(0)
    pieces = [*"aZ9 \n\t.'猫はé🐈", "e\u0301", "'LL", "12345", "  ", "\r\n", " the", "你好", "<ref>", "</box>", "(1,2)"]
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 30))) for _ in range(1000)]
    for text in [*texts, "<|im_start|>user\nPicture 1: <img><imgpad></img>\n<|extra_204|><|im_end|><|endoftext|>"]:
        normal = unicodedata.normalize("NFC", text)
        ids = published.tokenizer.encode(text)
        assert ids == original.encode(normal, allowed_special="all") and published.tokenizer.decode(ids) == normal
    assert (published.end_of_turn_id, published.image_token_id, len(published.tokenizer)) == (151645, 151859, 151860)


def test_the_published_chat_model_is_prompted_in_chatml(published):
    picture = f"Picture 1: <img>{'<imgpad>' * 256}</img>\n"
    expected = f"{HELPFUL}<|im_start|>user\n{picture}Where?<|im_end|>\n<|im_start|>assistant\n"
    assert published.tokenizer.decode(published.prompt_ids(Prompt("Where?"), [256])) == expected
    grounded = "<ref>a dog</ref><box>(1,2),(3,4)</box>"
    assert published.answer_ids(grounded)[0] == 151851 and published.decode(published.answer_ids(grounded)) == grounded


def test_sharded_bin_files_load_as_published(copy, dialogues):
    save_torch_state_dict(load_file(copy / "model.safetensors"), copy, max_shard_size="400KB", safe_serialization=False)
    (copy / "model.safetensors").unlink()
    assert len(list(copy.glob("pytorch_model-*.bin"))) > 2
    assert torch.equal(make_model(copy)(dialogues).logits, make_model("tiny:qwen-vl-chat")(dialogues).logits)
    shard = min(copy.glob("pytorch_model-*.bin"))
    shard.write_bytes(shard.read_bytes()[:1000])
    with pytest.raises(InputError, match=f"{shard.name}: cannot be read"):
        load_backbone(copy)


def test_remote_code_is_never_run(copy):
    (copy / "modeling_qwen.py").write_text("raise SystemExit('remote code ran')")
    config = read_json(copy / "config.json") | {"auto_map": {"AutoModelForCausalLM": "modeling_qwen.QWenLMHeadModel"}}
    (copy / "config.json").write_text(json.dumps(config))
    assert load_backbone(copy, trust_remote_code=True).digest == load_backbone("tiny:qwen-vl-chat").digest


def test_a_missing_weight_is_named(copy):
    weights = load_file(copy / "model.safetensors")
    del weights["transformer.visual.proj"]
    save_file(weights, copy / "model.safetensors")
    with pytest.raises(InputError, match=r"1 weights are missing, such as transformer\.visual\.proj"):
        load_backbone(copy)


def test_past_2048_tokens_is_an_error_in_chat_and_in_training(published, pictures):
    assert published.max_length == 2048
    model = CamvrModel.from_backbone("tiny:qwen-vl-chat", CamvrConfig(**OFF))
    with pytest.raises(InputError, match=r"with max_new_tokens needs 2,\d+ tokens, and the limit .* is 2,048"):
        model.chat("Well?", pictures[0], max_new_tokens=1800)
    with pytest.raises(InputError, match=r"needs 2,\d+ tokens, and the limit .* is 2,048"):
        model([Dialogue("d", [Turn("Well?", ["red"], pictures[:1] * 8)])])
