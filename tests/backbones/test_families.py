"""What is particular to one family, and the published models at full size."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest
import torch
from packaging.requirements import Requirement
from PIL import Image

from camvr import CamvrConfig, CamvrModel, InputError
from camvr.backbones import load_backbone, tiny
from camvr.plumbing.files import read_json, write_json
from eval.benchmarks.full_size import full_size_folder
from tests.helpers import PAPER, ROOT, make_model


def altered(name, folder, **config):
    shutil.copytree(tiny.folder(name), folder, dirs_exist_ok=True)
    write_json(folder / "config.json", read_json(folder / "config.json") | config)
    return folder


@pytest.mark.parametrize(
    ("hub_id", "billions"),
    [
        ("llava-hf/llava-1.5-13b-hf", 13.35),
        ("llava-hf/llava-1.5-7b-hf", 7.06),
        ("Qwen/Qwen-VL-Chat", 9.66),
        ("Qwen/Qwen2.5-VL-7B-Instruct", 8.29),
        ("Qwen/Qwen3-VL-8B-Instruct", 8.77),
    ],
)
@pytest.mark.parametrize("config", [{}, PAPER], ids=["default", "paper"])
def test_at_full_size_the_modules_add_at_most_7m_parameters(hub_id, billions, config, tmp_path, monkeypatch):
    # The default encoders' widths, without their download.
    monkeypatch.setattr("camvr.dialogue.memory.encoders.encoder_width", lambda *_: 768)
    config = CamvrConfig(text_encoder=str(altered("tiny:sentences", tmp_path / "text", hidden_size=384)), **config)
    model = CamvrModel.from_backbone(full_size_folder(hub_id, tmp_path), config, device_map="meta")
    assert round(model.backbone.model.num_parameters() / 1e9, 2) == billions
    added = sum(weight.numel() for weight in model.adapter.parameters())
    print(hub_id, added)
    assert model.adapter.vcmu and model.adapter.avfg and added <= 7_000_000


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "blip-2"}, r"'blip-2', is not supported.*LLaVA-1.5.*Qwen-VL-Chat.*Qwen2.5-VL.*Qwen3-VL.*Smol"),
        ({"model_type": "llava_llama"}, "Use its llava-hf copy"),
        ({"text_config": {"model_type": "mistral"}}, "is a relative of LLaVA-1.5"),
        ({"vision_feature_select_strategy": "full"}, "is a relative of LLaVA-1.5"),
        ({"model_type": "qwen"}, "language model with no vision"),
    ],
)
def test_an_unsupported_model_is_told_what_is_supported(tmp_path, config, message):
    with pytest.raises(InputError, match=message):
        load_backbone(altered("tiny:llava", tmp_path, **config))


@pytest.mark.parametrize("version", ["4.57.3", "5.3.0", "5.17.9", "5.18.0", "5.100.1", "6.0.0.dev0"])
def test_a_transformers_outside_the_declared_range_is_warned_of_with_one_inside_it(version, tmp_path):
    needs = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    declared = next(need.specifier for need in needs if need.name == "transformers")
    (installed := tmp_path / f"transformers-{version}.dist-info").mkdir()
    (installed / "METADATA").write_text(f"Name: transformers\nVersion: {version}\n")
    options = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}, "cwd": ROOT, "capture_output": True, "text": True}
    said = subprocess.run([sys.executable, ROOT / "camvr/backbones/version_check.py"], check=True, **options).stderr
    assert "camvr.backbones.version_check" in sys.modules
    if version in declared:
        assert not said
    else:
        assert f"{version} is installed" in said and all(str(bound) in said for bound in declared)
        assert said.partition('pip install "transformers==')[2].partition(".*")[0] in declared


@pytest.mark.parametrize("size", [(640, 480), (30, 900), (8, 8), (1000, 1000)])
@pytest.mark.parametrize("most", [None, 12])
def test_qwens_images_make_the_tokens_that_were_counted_and_no_more_than_allowed(tmp_path, size, most):
    Image.new("RGB", size).save(tmp_path / "a.png")
    model = make_model("tiny:qwen2.5-vl", max_image_tokens=most)
    tokens = model.features(tmp_path / "a.png").shape[:2].numel()
    assert tokens == model.backbone.count_image_tokens(tmp_path / "a.png") <= (most or 48)


def test_limits_on_images_are_explained():
    with pytest.raises(InputError, match="max_image_tokens is for Qwen2-VL and later"):
        make_model("tiny:llava", max_image_tokens=12)
    with pytest.raises(InputError, match="at most 200 to 1"):
        make_model("tiny:qwen2-vl").chat("Well?", Image.new("RGB", (1, 300)))


def test_qwens_template_is_found_where_the_hub_keeps_it(tmp_path, dialogues):
    template = altered("tiny:qwen2.5-vl", tmp_path) / "chat_template.jinja"
    write_json(tmp_path / "chat_template.json", {"chat_template": template.read_text()})
    template.unlink()
    assert torch.equal(make_model(tmp_path)(dialogues).logits, make_model("tiny:qwen2.5-vl")(dialogues).logits)
    (tmp_path / "chat_template.json").unlink()
    with pytest.raises(InputError, match="Instruct version"):
        load_backbone(tmp_path)


def test_the_tiny_models_stay_as_their_checkpoints_know_them():
    digests = [load_backbone(name, dtype="float32").digest for name in tiny.BUILDERS]
    assert digests == ["594650c84cd14037", *["30715e5b1782a1c0"] * 2, *["825cbd8c7a429b52"] * 3]
