import json
import shutil

import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file, save_file

from camvr import CamvrModel, InputError
from camvr.data import Dialogue, Turn
from camvr.dialogue.export import export
from tests.helpers import OFF, TINY, Stock, assert_close, make_model, make_stored

WEIGHT_FILES = ["camvr_model.safetensors", "lora/adapter_model.safetensors"]


@pytest.fixture
def folder(checkpoint, tmp_path):
    return shutil.copytree(checkpoint, tmp_path / "copy")


def rewrite_weights(path, change):
    weights = {name: weight.clone() for name, weight in load_file(path).items()}
    change(weights)
    save_file(weights, path, {"format": "pt"})


def test_it_holds_only_what_was_trained(checkpoint):
    files = sorted(path.relative_to(checkpoint).as_posix() for path in checkpoint.rglob("*.*"))
    assert files == sorted(["README.md", "camvr_config.json", "lora/adapter_config.json", *WEIGHT_FILES])
    assert {name.split(".")[0] for name in load_file(checkpoint / WEIGHT_FILES[0])} == {
        "inward",
        "outward",
        "glimpse",
        "gate_strength",
        "vcmu",
        "avfg",
    }
    assert all("text_model" in name and "lora_" in name for name in load_file(checkpoint / WEIGHT_FILES[1]))


def test_peft_itself_loads_the_lora_folder(pictures, tmp_path):
    model, stock = make_model(lora=True, **OFF), Stock(TINY)
    model.save_pretrained(tmp_path)
    ours = model([Dialogue("d", [Turn("What?", ["A dog."], pictures[:1])])]).logits
    assert (ours - stock.answer_logits(["What?", "A dog."], pictures[:1])[0]).abs().max() > 0.01
    stock.model = PeftModel.from_pretrained(stock.model, tmp_path / "lora")
    assert_close(ours, stock.answer_logits(["What?", "A dog."], pictures[:1])[0])


@pytest.mark.parametrize("file", WEIGHT_FILES)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weights: weights.popitem(), "1 weights are missing"),
        (lambda weights: weights.update(stray=torch.ones(1)), "unknown, such as stray"),
        (lambda weights: weights.update({min(weights): torch.ones(3, 3, 3)}), "of another shape"),
    ],
)
def test_weights_that_do_not_fit_are_errors(folder, file, change, message):
    rewrite_weights(folder / file, change)
    with pytest.raises(InputError, match=message):
        CamvrModel.from_pretrained(folder)


@pytest.mark.parametrize("make", [make_model, make_stored])
@pytest.mark.parametrize("part", ["vcmu", "avfg"])
def test_a_checkpoint_without_its_memory_or_its_focus_is_refused(make, part, tmp_path):
    make().save_pretrained(tmp_path)
    path = tmp_path / WEIGHT_FILES[0]
    rewrite_weights(path, lambda weights: [weights.pop(name) for name in list(weights) if name.startswith(part)])
    with pytest.raises(InputError, match=f"weights are missing, such as {part}"):
        CamvrModel.from_pretrained(tmp_path)


def test_an_export_whose_logits_move_is_refused_and_leaves_nothing(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr("camvr.dialogue.lora.fold", lambda _: None)  # a merge that loses what LoRA learned
    with pytest.raises(InputError, match="moves a logit by"):
        export(checkpoint, tmp_path / "export", dtype="float32")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("file", ["camvr_config.json", "lora/adapter_config.json", *WEIGHT_FILES])
@pytest.mark.parametrize("cut", [True, False])
def test_a_cut_or_missing_file_is_named(folder, file, cut):
    path = folder / file
    path.write_bytes(path.read_bytes()[:-20]) if cut else path.unlink()
    with pytest.raises(InputError, match=path.name):
        CamvrModel.from_pretrained(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"memory_slot": 8}, "unknown key 'memory_slot'. Did you mean 'memory_slots'"),
        ({"format_version": 9}, "format_version is 9"),
        ({"write": "spans"}, "write is no longer a setting"),
        ({"encoders": {"text": {}, "picture": {"revision": None}}}, "'encoders' with a revision and a digest"),
        ({"encoders": {"text": 3}}, "'encoders' with a revision and a digest"),
        ({"backbone": "a name"}, "'backbone' with a name"),
    ],
)
def test_a_bad_configuration_is_named(folder, change, message):
    path = folder / "camvr_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        CamvrModel.from_pretrained(folder)


def test_a_moved_backbone_is_accepted_and_another_of_the_same_shape_is_not(checkpoint, tmp_path):
    moved = shutil.copytree(TINY, tmp_path / "backbone")
    same = CamvrModel.from_pretrained(checkpoint, backbone=moved)
    assert same.fingerprint() == CamvrModel.from_pretrained(checkpoint).fingerprint()
    rewrite_weights(moved / "model.safetensors", lambda weights: [weight.normal_() for weight in weights.values()])
    with pytest.raises(InputError, match="trained on another backbone"):
        CamvrModel.from_pretrained(checkpoint, backbone=moved)


def test_a_backbone_with_weights_missing_is_refused(tmp_path):
    broken = shutil.copytree(TINY, tmp_path / "backbone")
    rewrite_weights(broken / "model.safetensors", lambda weights: weights.popitem())
    with pytest.raises(InputError, match="lacks 1 of its weights"):
        CamvrModel.from_backbone(broken)


def test_a_hub_id_loads_from_the_hubs_cache(checkpoint, tmp_path):
    repository, commit = tmp_path / "models--camvr--tiny", "a" * 40
    shutil.copytree(checkpoint, repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    model = CamvrModel.from_pretrained("camvr/tiny", cache_dir=tmp_path, local_files_only=True)
    assert model.fingerprint() == CamvrModel.from_pretrained(checkpoint).fingerprint()


def test_it_loads_the_ways_that_people_load_transformers_models(checkpoint):
    with torch.inference_mode():
        model = CamvrModel.from_pretrained(
            checkpoint, torch_dtype=torch.float16, device_map="cpu", trust_remote_code=True
        )
        assert model.chat("Hi", max_new_tokens=1).state.turns == 1
    assert model.backbone.model.dtype == torch.float16


def test_a_checkpoint_in_bfloat16_is_half_the_size_and_loads_in_float32(tmp_path):
    model = make_model(lora=True)
    for dtype in (None, torch.bfloat16):
        model.save_pretrained(tmp_path / str(dtype), dtype=dtype)
    whole, half = (sum(f.stat().st_size for f in one.rglob("*.safetensors")) for one in sorted(tmp_path.iterdir()))
    loaded = CamvrModel.from_pretrained(tmp_path / "torch.bfloat16", dtype="float32")
    assert half < 0.55 * whole
    assert torch.equal(loaded.adapter.outward.weight, model.adapter.outward.weight.bfloat16().float())


def test_weights_are_as_readable_as_any_other_file(checkpoint):
    assert len({path.stat().st_mode for path in checkpoint.rglob("*.*")}) == 1


def test_a_folder_near_a_checkpoint_is_told_the_mend(folder):
    with pytest.raises(InputError, match=f"Did you mean {folder}"):
        CamvrModel.from_pretrained(folder.parent)
    (folder / "camvr_config.json").rename(folder / "camvr_run.json")
    with pytest.raises(InputError, match="training has not finished"):
        CamvrModel.from_pretrained(folder)
