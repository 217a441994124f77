import shutil
from dataclasses import replace

import pytest
import torch
from huggingface_hub import constants

from camvr import CamvrConfig, CamvrModel, InputError
from camvr.backbones import tiny
from camvr.data import write_dialogues
from camvr.dialogue.export import export
from camvr.dialogue.losses import focus
from camvr.plumbing.files import read_json
from camvr.training import Recipe, dry_run, train
from tests.helpers import FIXTURES, SMALL, TINY, assert_close, assert_refused, make_model, scramble, stored

STILL = {"learning_rate": 0, "module_learning_rate": 0}


@pytest.fixture
def going_on(dialogues, tmp_path):
    """A recipe that names nothing of the model."""
    write_dialogues(tmp_path / "d.jsonl", dialogues)
    base = {"train_data": str(tmp_path / "d.jsonl"), "use_cpu": True, "dtype": "float32", "max_steps": 2}

    def make(start, name="next", **values):
        return Recipe.from_values(base | {"init_from": str(start), "output_dir": str(tmp_path / name)} | values, "test")

    return make


def saved(folder, *parts, **settings):
    model = make_model(**settings)
    model.unfreeze(*parts)
    scramble(model.backbone, 0.02)
    model.save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("parts", "settings", "dtype"),
    [
        ((), {"lora": True, "recall_tokens": 24, "history_window": 1}, "float32"),
        (("projector",), {"lora": True, "use_focus": False}, "bfloat16"),
        (("all",), {"backbone": "tiny:qwen2.5-vl"}, "float32"),
    ],
)
def test_at_rates_of_0_it_ends_where_it_began(going_on, tmp_path, parts, settings, dtype):
    start = saved(tmp_path / "start", *parts, **settings)
    train(going_on(start, dtype=dtype, **STILL))
    assert_close(stored(tmp_path / "next"), stored(start), 0)
    assert read_json(tmp_path / "next" / "camvr_config.json") == read_json(start / "camvr_config.json")


def test_it_learns_on_from_there_and_can_be_resumed(going_on, checkpoint, tmp_path):
    settings = going_on(checkpoint, save_steps=1, learning_rate=1e-3, module_learning_rate=1e-3)
    train(settings)
    before, after = stored(checkpoint), stored(tmp_path / "next")
    moves = {name: (after[name] - before[name]).abs().max() for name in before}
    assert max(moves.values()) < 3e-3 and all(move > 0 for name, move in moves.items() if "lora" in name)
    (tmp_path / "next" / "camvr_config.json").unlink()
    shutil.rmtree(tmp_path / "next" / "checkpoint-2")
    train(settings)
    assert_close(stored(tmp_path / "next"), after, 1e-6)


def test_a_run_may_train_more_than_its_checkpoint_did(going_on, dialogues, tmp_path):
    start = saved(tmp_path / "start", "projector")
    train(going_on(start, lora_rank=2, unfreeze="projector,vision", **STILL))
    before, after = (CamvrModel.from_pretrained(one, dtype="float32") for one in (start, tmp_path / "next"))
    assert after.backbone.unfrozen == ("vision", "projector") and (tmp_path / "next" / "lora").is_dir()
    assert_close(after(dialogues).logits, before(dialogues).logits)


def test_an_export_goes_on_with_its_own_merged_weights(going_on, checkpoint, dialogues, tmp_path):
    export(checkpoint, merged := tmp_path / "merged", dtype="float32")
    with pytest.raises(InputError, match=f"pass: --backbone {merged}"):
        going_on(merged, backbone=str(TINY))
    train(going_on(merged, lora_rank=4, **STILL))
    before, after = (CamvrModel.from_pretrained(one, dtype="float32") for one in (checkpoint, tmp_path / "next"))
    assert_close(after(dialogues).logits, before(dialogues).logits)
    for trained, backbone in [(tmp_path / "next", TINY), (merged, TINY), (checkpoint, merged)]:
        with pytest.raises(InputError, match="was trained on another backbone"):  # LoRA would be lost, or count twice
            CamvrModel.from_pretrained(trained, backbone=backbone)


def test_a_decoder_goes_on_training_in_the_way_that_it_did(going_on, checkpoint, tmp_path):
    for start, values in [(checkpoint, {"unfreeze": "decoder"}), (saved(tmp_path / "a", "decoder"), {"lora_rank": 4})]:
        with pytest.raises(InputError, match="go on from the export"):
            going_on(start, **values)


def test_a_flags_none_leaves_a_setting_to_the_checkpoint(going_on, checkpoint):
    assert going_on(checkpoint, backbone="none", lora_rank="none", memory_dim=None) == going_on(checkpoint)


def test_it_goes_on_with_other_budgets_and_with_a_backbone_and_an_encoder_that_have_moved(
    going_on, checkpoint, tmp_path
):
    moved = {"backbone": TINY, "text_encoder": tiny.folder("tiny:sentences")}
    moved = {key: str(shutil.copytree(folder, tmp_path / key)) for key, folder in moved.items()}
    settings = going_on(checkpoint, recall_tokens=24, recall_pictures=1, **moved, **STILL)
    assert "unless the backbone is a copy" in dry_run(settings).warnings[0]
    train(settings)
    assert_close(stored(tmp_path / "next"), stored(checkpoint), 0)
    config = CamvrModel.from_pretrained(tmp_path / "next").config
    assert (config.recall_tokens, config.recall_pictures, config.text_encoder) == (24, 1, moved["text_encoder"])


def test_another_encoder_is_refused_before_anything_is_written(going_on, checkpoint, tmp_path):
    with pytest.raises(InputError, match="picture_encoder"):
        train(going_on(checkpoint, picture_encoder="tiny:clip"))
    assert not (tmp_path / "next").exists()


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_stored_checkpoint_does_not_train_and_is_told_what_does(going_on, version):
    with pytest.raises(InputError, match=r"no longer train.*camvr export"):
        going_on(FIXTURES / version / "checkpoint", backbone=str(TINY))


def test_the_export_of_a_stored_checkpoint_is_a_backbone_with_what_its_lora_learned(recipe, tmp_path):
    export(FIXTURES / "v1" / "checkpoint", tmp_path / "merged", backbone=TINY, dtype="float32")
    model = train(recipe(backbone=str(tmp_path / "merged"), lora_rank=0, max_steps=1))
    name = "backbone.model.model.text_model.layers.0.self_attn.q_proj.weight"
    assert not torch.equal(model.get_parameter(name), make_model().get_parameter(name))


def test_the_command_needs_no_recipe_and_takes_a_hub_id(camvr, going_on, checkpoint, tmp_path, monkeypatch):
    repository = tmp_path / "hub" / "models--someone--tuned"
    shutil.copytree(checkpoint, repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("a" * 40)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(repository.parent))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    flags = ["--train_data", tmp_path / "d.jsonl", "--output_dir", tmp_path / "next", "--max_steps", 1]
    assert_refused(camvr("train", *flags), "--config", "--init_from")
    flags += ["--init_from", "someone/tuned", "--learning_rate", 0, "--module_learning_rate", 0]
    assert "LoRA" in camvr("train", *flags, "--dry_run").out
    assert camvr("train", *flags).code == 0
    assert_close(stored(tmp_path / "next"), stored(checkpoint), 0)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"memory_dim": 64, "span_tokens": 8}, r"span_tokens is 8, not \d+; memory_dim is 64, not 32"),
        ({"recall_tokens": 0}, "recall_tokens is 0, not"),
        ({"use_focus": "false"}, "--use_focus true"),
        ({"history_window": "none"}, "--history_window 0"),
        ({"lora_rank": 0}, "--lora_rank 2"),
        ({"lora_alpha": 4, "lora_targets": "all"}, "--lora_alpha 2 --lora_targets attention"),
        ({"load_in_4bit": True}, "--load_in_4bit false"),
        ({"unfreeze": "vision"}, "--unfreeze projector"),
    ],
)
def test_a_setting_that_contradicts_it_is_named_with_the_flag_that_mends_it(going_on, tmp_path, values, message):
    start = saved(tmp_path / "start", "projector", lora=True)
    with pytest.raises(InputError, match=f"contradict init_from.*{message}") as refusal:
        going_on(start, **values)
    flags = str(refusal.value).partition("pass: ")[2].split()
    mended = going_on(start, **values | {key[2:]: value for key, value in zip(flags[::2], flags[1::2], strict=True)})
    assert mended == going_on(start)


def test_a_recipe_made_in_python_is_held_to_it_too(going_on, checkpoint):
    with pytest.raises(InputError, match="memory_slots is 64, not 32"):
        replace(going_on(checkpoint), model=CamvrConfig(**SMALL | {"memory_slots": 64}))


def test_what_cannot_be_gone_on_from_is_refused_before_anything_is_written(going_on, checkpoint, tmp_path):
    with pytest.raises(InputError, match="is not a camvr checkpoint"):
        going_on(TINY)
    with pytest.raises(InputError, match="was trained on another backbone"):
        train(going_on(saved(tmp_path / "llava", backbone="tiny:llava"), backbone="tiny:qwen2-vl"))
    damaged = shutil.copytree(checkpoint, tmp_path / "damaged")
    (damaged / "camvr_model.safetensors").write_bytes(b"cut")
    for run in (dry_run, train):
        with pytest.raises(InputError, match="is not a whole safetensors file"):
            run(going_on(damaged))
    assert not (tmp_path / "next").exists()


def test_a_4_bit_checkpoint_goes_on_in_4_bits(going_on, tmp_path):
    model = CamvrModel.from_backbone("tiny:llava", CamvrConfig(**SMALL), dtype="float32", load_in_4bit=True)
    model.add_lora(rank=2, targets="all")
    with torch.random.fork_rng():
        scramble(model).save_pretrained(tmp_path / "start")
    assert train(going_on(tmp_path / "start", **STILL)).backbone.is_4bit
    assert_close(stored(tmp_path / "next"), stored(tmp_path / "start"), 0)


def test_the_decoder_teaches_a_checkpoints_focus_only_when_asked(going_on, tmp_path, monkeypatch):
    start, taught = saved(tmp_path / "start"), []
    loss = focus.attention_loss
    monkeypatch.setattr(focus, "attention_loss", lambda *maps: taught.append(1) or loss(*maps))
    train(going_on(start, teacher_share=1))
    assert not taught
    train(going_on(start, "asked", focus_teacher_share=1))
    assert taught
