import json
import shutil
from dataclasses import replace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from camvr import CamvrConfig, CamvrModel, InputError
from camvr.data import Dialogue, Turn, write_dialogues
from camvr.dialogue.export import export
from camvr.dialogue.losses.read import Teaching
from camvr.training import train
from tests.helpers import OFF, TINY, assert_close

LETTER = {"recall_tokens": 0}  # the paper's memory, of vectors alone
MEMORIES = pytest.mark.parametrize("memory", [LETTER, {"recall_tokens": 24}], ids=["vectors", "sources"])


def trained(model):
    return {name: weight.detach() for name, weight in model.named_parameters() if weight.requires_grad}


def test_training_lowers_the_loss_and_leaves_a_checkpoint_that_loads(recipe, untrained, dialogues):
    settings = recipe(max_steps=40, per_device_train_batch_size=3, learning_rate=0.02, module_learning_rate=0.003)
    model = train(settings)
    loaded = CamvrModel.from_pretrained(settings.output_dir, dtype="float32")
    start = untrained()
    assert torch.equal(loaded(dialogues).logits, model(dialogues).logits)
    assert loaded(dialogues).loss < 0.7 * start(dialogues).loss
    for part in ("inward", "outward", "vcmu.said", "vcmu.gated_write", "vcmu.attention_read", "avfg", "lora_A"):
        assert any(
            part in name and not torch.equal(weight, trained(start)[name]) for name, weight in trained(model).items()
        )


@pytest.mark.parametrize("still", ["learning_rate", "module_learning_rate"])
def test_new_modules_and_lora_have_their_own_learning_rates(recipe, untrained, still):
    after, before = trained(train(recipe(**{still: 0}))), trained(untrained())
    moved = {name.split(".")[0] for name in after if not torch.equal(after[name], before[name])}
    assert moved == ({"adapter"} if still == "learning_rate" else {"backbone"})


def test_a_checkpoint_on_the_way_loads_under_another_name(recipe, dialogues, tmp_path):
    model = train(recipe(max_steps=3, per_device_train_batch_size=3, save_steps=3))
    renamed = (tmp_path / "run" / "checkpoint-3").rename(tmp_path / "renamed")
    assert torch.equal(CamvrModel.from_pretrained(renamed, dtype="float32")(dialogues).logits, model(dialogues).logits)


@MEMORIES
def test_accumulation_equals_one_batch_though_answers_differ_in_length(recipe, memory):
    plain = {"optim": "sgd", "max_steps": 1, "learning_rate": 0.1, "module_learning_rate": 0.1, "max_grad_norm": 0}
    whole = train(recipe("whole", per_device_train_batch_size=3, **memory, **plain))
    split = train(recipe("split", gradient_accumulation_steps=3, **memory, **plain))
    assert_close(trained(split), trained(whole), 1e-5)


@MEMORIES
@pytest.mark.parametrize("lost", [["checkpoint-4/trainer_state.json"], ["checkpoint-2", "checkpoint-4"]])
def test_a_stopped_run_resumes_to_the_same_weights(recipe, tmp_path, lost, memory):
    options = {"save_steps": 2, "learning_rate": 0.01, "independent_turn_share": 0.5, "lora_dropout": 0.2}
    options |= memory
    unbroken = trained(train(recipe(**options)))
    for path in (tmp_path / "run" / name for name in ["camvr_config.json", *lost]):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    earlier = {path: path.stat().st_mtime_ns for path in tmp_path.glob("run/checkpoint-2/*")}
    changed = {"learning_rate": 0.5} if "checkpoint-2" not in lost else {"seed": 1}
    with pytest.raises(InputError, match=f"differs in {min(changed)}"):
        train(recipe(**options | changed))
    assert_close(trained(train(recipe(**options))), unbroken, 0)
    assert all(path.stat().st_mtime_ns == time for path, time in earlier.items())


def test_a_run_goes_on_with_smaller_batches_and_other_intervals(recipe, dialogues, tmp_path):
    write_dialogues(tmp_path / "d.jsonl", [replace(one, id=f"{n}{one.id}") for n in "abcd" for one in dialogues])
    same = {"train_data": str(tmp_path / "d.jsonl"), "global_batch_size": 2, "optim": "sgd", "learning_rate": 0.1}
    unbroken = trained(train(recipe(per_device_train_batch_size=2, save_steps=2, **same)))
    (tmp_path / "run" / "camvr_config.json").unlink()
    shutil.rmtree(tmp_path / "run" / "checkpoint-4")
    with pytest.raises(InputError, match="differs in global_batch_size"):
        train(recipe(**same | {"global_batch_size": 1}))
    assert_close(trained(train(recipe(per_device_train_batch_size=1, save_steps=1, **same))), unbroken, 1e-5)
    assert (tmp_path / "run" / "checkpoint-3").is_dir()


def test_before_the_first_checkpoint_only_the_models_settings_are_fixed(recipe, tmp_path):
    with pytest.raises(InputError, match="loss is nan"):
        train(recipe(module_learning_rate=1e30))
    with pytest.raises(InputError, match="differs in memory_slots"):
        train(recipe(memory_slots=64))
    train(recipe(per_device_train_batch_size=2, bptt_turns=2, max_steps=1))
    assert (tmp_path / "run" / "camvr_config.json").is_file()


def test_the_feature_cache_does_not_change_the_result(recipe, tmp_path):
    assert_close(trained(train(recipe("cached"))), trained(train(recipe("fresh", cache_features=False))), 1e-6)
    assert len(list(tmp_path.glob("cached/features/**/*.safetensors"))) == 3 + 1  # and the filler's
    assert not (tmp_path / "fresh" / "features").exists()


@pytest.mark.parametrize(
    "values",
    [
        {"use_memory": False, "use_focus": False, "history_window": None},
        {"use_memory": False, "lora_rank": 0},
        LETTER | {"write_answers": False, "initial_memory": "zeros", "focus_norm": "batch", "focus_gate": True},
        {"use_gate": False, "picture_encoder": "none", "recall_tokens": 24},
        {"dtype": "bfloat16", "bf16": True},
    ],
)
def test_the_ablations_and_mixed_precision_train(recipe, tmp_path, values):
    train(recipe(logging_steps=1, **values))
    log = json.loads((tmp_path / "run" / "trainer_state.json").read_text())["log_history"]
    assert len(log) == 5 and 0 < max(entry["grad_norm"] for entry in log[:4]) < float("inf")


def test_a_loss_that_is_not_finite_stops_the_run(recipe, tmp_path):
    with pytest.raises(InputError, match=r"loss is nan at step \d, on the dialogues (changes|late|text)"):
        train(recipe(module_learning_rate=1e30))
    assert not (tmp_path / "run" / "camvr_config.json").exists()


def test_a_last_step_that_ruins_the_weights_is_not_saved(recipe, tmp_path):
    with pytest.raises(InputError, match="Step 1 left weights that are not finite"):
        train(recipe(module_learning_rate=1e38, weight_decay=1e3, max_steps=1))
    assert not list(tmp_path.glob("run/c*/camvr_config.json"))


@pytest.mark.parametrize("part", ["projector", "decoder", "vision"])
@pytest.mark.parametrize("backbone", ["tiny:llava", "tiny:qwen3-vl", "tiny:qwen-vl-chat"])
def test_an_unfrozen_part_alone_moves_and_is_saved(recipe, dialogues, backbone, part):
    settings = recipe(backbone=backbone, unfreeze=part, lora_rank=0, max_steps=1, per_device_train_batch_size=3)
    model, loaded = train(settings), CamvrModel.from_pretrained(settings.output_dir, dtype="float32")
    stock = CamvrModel.from_backbone(backbone, CamvrConfig(**OFF), dtype="float32").backbone.model.state_dict()
    moved = {name for name, weight in loaded.backbone.model.named_parameters() if not torch.equal(weight, stock[name])}
    marks = {"projector": ("projector", "merger", "resampler"), "vision": ("vision", "visual")}
    found = {next((kind for kind in marks if any(mark in name for mark in marks[kind])), "decoder") for name in moved}
    assert found == {part}
    assert_close(loaded(dialogues).logits, model(dialogues).logits, 1e-5)


def test_each_group_takes_a_first_step_of_its_own_learning_rate(recipe, untrained):
    rates = {"learning_rate": 1e-2, "module_learning_rate": 1e-3, "pretrained_learning_rate": 1e-4}
    settings = recipe(unfreeze="projector", max_steps=1, per_device_train_batch_size=3, **rates)
    after, before = trained(train(settings)), untrained(unfreeze="projector")
    steps = {name: (weight - before.get_parameter(name)).abs().max().item() for name, weight in after.items()}
    for mark, rate in zip(["lora_", "adapter.", "connector"], rates.values(), strict=True):
        assert max(step for name, step in steps.items() if mark in name) == pytest.approx(rate, rel=0.01)  # Adam's


def test_in_bfloat16_a_pretrained_weight_still_takes_a_small_step(recipe):
    after = trained(train(recipe(dtype="bfloat16", unfreeze="all", lora_rank=0, max_steps=1, learning_rate=1e-5)))
    name = "backbone.model.lm_head.weight"
    before = CamvrModel.from_backbone(TINY, CamvrConfig(**OFF), dtype="bfloat16").get_parameter(name)
    assert (after[name] != before).float().mean() > 0.5


@pytest.mark.parametrize("values", [{"lora_rank": 0}, {}, {"lora_rank": 0, "unfreeze": "all"}, LETTER])
def test_gradient_checkpointing_recomputes_and_changes_nothing(recipe, dialogues, values):
    plain = {"optim": "sgd", "max_steps": 1, "learning_rate": 0.1, "per_device_train_batch_size": 3} | values
    on = train(recipe("on", gradient_checkpointing=True, module_learning_rate=0.1, **plain))
    assert_close(trained(on), trained(train(recipe("off", module_learning_rate=0.1, **plain))), 1e-6)
    calls = []
    on.backbone.model.model.text_model.layers[0].self_attn.register_forward_pre_hook(lambda *_: calls.append(1))
    on.train()(dialogues, teaching=Teaching(share=0)).loss.backward()
    assert len(calls) == 2


def test_validation_is_logged_by_token_and_the_best_checkpoint_is_kept(recipe, dialogues, tmp_path):
    write_dialogues(tmp_path / "val.jsonl", dialogues)
    watching = {"val_data": str(tmp_path / "val.jsonl"), "eval_steps": 1, "save_steps": 1, "report_to": "tensorboard"}
    # "Best" is made to mean the highest loss, so that it is not the last.
    best = {"load_best_model_at_end": True, "greater_is_better": True, "per_device_eval_batch_size": 2}
    train(recipe(learning_rate=0.02, per_device_train_batch_size=3, **watching, **best))
    history = json.loads((tmp_path / "run" / "trainer_state.json").read_text())["log_history"]
    losses = [entry["eval_loss"] for entry in history if "eval_loss" in entry]
    assert len(losses) == 4 and max(losses) > losses[-1]
    final = CamvrModel.from_pretrained(tmp_path / "run", dtype="float32")
    with torch.no_grad():  # which leaves out the read's own loss
        assert final(dialogues).loss.item() == pytest.approx(max(losses), abs=1e-5)
    (events,) = tmp_path.glob("run/**/events.out.tfevents.*")
    scalars = EventAccumulator(str(events)).Reload().Scalars("eval/loss")
    assert [event.value for event in scalars] == pytest.approx(losses, abs=1e-5)


def test_exact_match_is_the_share_of_answers_that_chat_gives(recipe, tmp_path):
    known, other = (Dialogue(word, [Turn("Well?", [word])]) for word in ("red", "circle square"))
    write_dialogues(tmp_path / "known.jsonl", [known])
    write_dialogues(tmp_path / "val.jsonl", [known, other])
    data = {"train_data": str(tmp_path / "known.jsonl"), "val_data": str(tmp_path / "val.jsonl"), "eval_steps": 15}
    model = train(recipe(unfreeze="decoder", lora_rank=0, learning_rate=0.03, max_steps=15, **data))
    history = json.loads((tmp_path / "run" / "trainer_state.json").read_text())["log_history"]
    assert model.chat("Well?").text == "red"
    assert [entry["eval_exact_match"] for entry in history if "eval_loss" in entry] == [0.5]


def test_a_weighted_mixture_with_crops_resumes_inside_its_second_epoch(recipe, dialogues, tmp_path):
    for index, own in enumerate([dialogues[:1], dialogues[1:]]):
        write_dialogues(tmp_path / f"{index}.jsonl", own)
    data = [{"path": str(tmp_path / f"{index}.jsonl"), "weight": weight} for index, weight in enumerate([2, 1])]
    options = {"train_data": data, "random_crop": True, "max_steps": 7, "save_steps": 4, "learning_rate": 0.01}
    unbroken = trained(train(recipe(**options)))
    assert not (tmp_path / "run" / "features").exists()
    (tmp_path / "run" / "camvr_config.json").unlink()
    shutil.rmtree(tmp_path / "run" / "checkpoint-7")
    assert_close(trained(train(recipe(**options))), unbroken, 0)
    uncropped = trained(train(recipe("whole", **options | {"random_crop": False})))
    assert max((unbroken[name] - uncropped[name]).abs().max() for name in unbroken) > 1e-4


def test_a_checkpoint_without_an_optimizer_is_not_resumed_as_if_it_had_one(recipe, tmp_path):
    train(recipe(save_only_model=True, max_steps=1))
    (tmp_path / "run" / "camvr_config.json").unlink()
    with pytest.raises(InputError, match="save_only_model"):
        train(recipe(save_only_model=True, max_steps=1))


def test_a_sample_past_max_length_is_named_before_anything_is_written(recipe, tmp_path):
    with pytest.raises(InputError, match=r"Turn 2 of dialogue 'late' needs 56 tokens, and the limit for .* is 55"):
        train(recipe(max_length=55))
    assert not (tmp_path / "run").exists()


def test_qlora_trains_loads_as_it_was_trained_and_exports(recipe, dialogues, tmp_path, caplog):
    model = train(recipe(backbone="tiny:llava", load_in_4bit=True, lora_targets="all", learning_rate=0.01))
    quantised = [name for name, weight in model.named_parameters() if weight.dtype == torch.uint8]
    assert len(quantised) == 2 * 7 and all("language_model.layers" in name for name in quantised)
    assert all(weight.any() for name, weight in trained(model).items() if "lora_B" in name)
    expected = model(dialogues).logits
    assert_close(CamvrModel.from_pretrained(tmp_path / "run", dtype="float32")(dialogues).logits, expected, 1e-5)
    wide = CamvrModel.from_pretrained(tmp_path / "run", dtype="float32", load_in_4bit=False)
    assert (wide(dialogues).logits - expected).abs().max() > 0.1
    with pytest.raises(InputError, match="cannot be folded into 4-bit"):
        model.merge_lora()
    export(tmp_path / "run", tmp_path / "merged", dtype="float32")
    assert "LoRA was trained on 4-bit weights" in caplog.text
    assert_close(CamvrModel.from_pretrained(tmp_path / "merged", dtype="float32")(dialogues).logits, expected, 1e-3)


def test_a_run_of_one_step_learns_although_its_recipe_warms_up(recipe):
    model = train(recipe(max_steps=1, warmup_steps=0.04))
    assert any(weight.any() for name, weight in model.named_parameters() if "lora_B" in name)
