"""The LLaVA recipes as a user runs them: llava-hf's own files, small random weights, and real photos."""

import json
import shutil

import pytest
import torch
from transformers import AutoConfig, LlavaForConditionalGeneration

from camvr import CamvrModel
from camvr.plumbing.files import read_json, write_json
from tests.helpers import ENCODERS, ROOT, assert_close, shared_data, stored
from tests.launching import BIN, launcher, run

pytestmark = pytest.mark.slow

ENCODER_FLAGS = [f"--{key}={name}" for key, name in ENCODERS.items()]
BRIEF = ["--max_steps", 2, "--global_batch_size", 4, "--logging_steps", 1, *ENCODER_FLAGS]


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    """Only the widths and depths differ from the published model: it has its vocabulary, and 576 tokens a picture."""
    folder, published = tmp_path_factory.mktemp("llava"), shared_data("llava")
    config = read_json(published / "config.json")
    small = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    config["text_config"] |= small | {"num_key_value_heads": 2}
    config["vision_config"] |= small
    write_json(folder / "config.json", config)
    torch.manual_seed(0)
    LlavaForConditionalGeneration(AutoConfig.from_pretrained(folder)).half().save_pretrained(folder)
    unsized = shutil.ignore_patterns("*.index.json")
    shutil.copytree(published, folder, ignore=unsized, copy_function=shutil.copyfile, dirs_exist_ok=True)
    write_json(folder / "config.json", config)
    return folder


@pytest.fixture(scope="module")
def data(coco, tmp_path_factory):
    """In LLaVA's own shape, with the picture before or after the question, and a record that has none."""
    captions = {
        one["image_id"]: one["caption"] for one in read_json(coco / "annotations/captions_val2017.json")["annotations"]
    }
    records = []
    for index, photo in enumerate(sorted((coco / "val2017").iterdir())[:8]):
        first = "<image>\nDescribe the photo." if index % 2 else "Describe the photo.\n<image>"
        said = [first, captions[int(photo.stem)].strip(), "Is it a photo?", "Yes", "Guess its age.", "40"]
        messages = [{"from": ("human", "gpt")[place % 2], "value": text} for place, text in enumerate(said)]
        records.append({"id": photo.stem, "image": photo.name, "conversations": messages})
    records.append({"id": "text", "conversations": messages[2:]})
    write_json(path := tmp_path_factory.mktemp("data") / "llava.json", records)
    return path


@pytest.mark.parametrize("start", ["deepspeed", "camvr"])
@pytest.mark.parametrize("name", ["llava_1_5_13b", "llava_1_5_13b_lora", "llava_1_5_13b_qlora"])
def test_a_recipe_trains_a_model_that_chats_exports_and_is_scored(camvr, backbone, data, coco, tmp_path, name, start):
    out, photos = tmp_path / "run", coco / "val2017"
    command = [*launcher(start), "recipes/train.py"] if start == "deepspeed" else [BIN / "camvr", "train"]
    paths = ["--backbone", backbone, "--train_data", data, "--images", photos, "--output_dir", out]
    run([*command, "--config", f"recipes/configs/{name}.yaml", *paths, *BRIEF], tmp_path / "log")

    assert read_json(out / "camvr_run.json")["processes"] == (2 if start == "deepspeed" else 1)
    losses = [step["loss"] for step in read_json(out / "trainer_state.json")["log_history"] if "loss" in step]
    assert losses == pytest.approx([torch.tensor(32064.0).log().item()] * 2, abs=0.3)  # an untrained decoder's
    trained, before = stored(out), stored(backbone)
    if "lora" in name:
        assert all(weight.any() for key, weight in trained.items() if "lora_B" in key) and (out / "lora").is_dir()
    else:
        assert not torch.equal(trained["lm_head.weight"], before["language_model.lm_head.weight"].bfloat16())

    model, photo = CamvrModel.from_pretrained(out, dtype="float32"), min(photos.iterdir())
    assert model.backbone.is_4bit == ("qlora" in name)
    first = model.chat("Describe the photo.", photo, max_new_tokens=4)
    assert first.text and model.chat("Is it a photo?", state=first.state, max_new_tokens=4).state.turns == 2

    assert camvr("export", "--model", out, "--out", tmp_path / "merged", "--dtype", "float32").code == 0
    merged = CamvrModel.from_pretrained(tmp_path / "merged", dtype="float32")
    assert merged.backbone.answer_ids("Yes") == [3869, 2]
    assert_close(*(one.score_answers("Is it a photo?", ["Yes", "40"], photo) for one in (merged, model)), 1e-2)

    scoring = ["--data", data, "--images", photos, "--max_new_tokens", 2, "--dtype", "float32", "--json"]
    result = camvr("eval", "--model", out, "--out", tmp_path / "scores", *scoring)
    assert result.code == 0, result.err
    by_turn = json.loads(result.out)["metrics"]["acc"]
    assert [by_turn[bucket]["n"] for bucket in ("all", "turn_1", "turn_2_3")] == [26, 9, 17]


def test_the_dry_run_shows_the_right_tokens(camvr, data, coco, tmp_path):
    paths = ["--backbone", shared_data("llava"), "--train_data", data, "--images", coco / "val2017", *ENCODER_FLAGS]
    recipe = ROOT / "recipes" / "configs" / "llava_1_5_13b_qlora.yaml"
    result = camvr("train", "--config", recipe, *paths, "--output_dir", tmp_path / "out", "--dry_run", "--json")
    first, second, third = json.loads(result.out)["sample"]
    assert (
        first["prompt"].startswith("<s> A chat")
        and "USER: [576 image tokens] \nDescribe the photo. ASSISTANT:" in first["prompt"]
    )
    assert second["supervised"] == ["▁Yes", "</s>"] and third["supervised"] == ["▁", "4", "0", "</s>"]
