import json
import shutil
from dataclasses import replace

import pytest
import torch
from transformers import AutoProcessor

from camvr import CamvrConfig, CamvrModel, InputError
from camvr.backbones import load_backbone, tiny
from camvr.backbones.llava import Llava
from camvr.data import Dialogue, Turn, write_dialogues
from camvr.plumbing.files import read_json, write_json
from camvr.training import Recipe, dry_run, train
from camvr.training.corpus import Sample
from camvr.training.labels import check_labels, check_template
from camvr.training.memory_estimate import activation_bytes, largest_batch
from eval.benchmarks.full_size import MODELS, full_size_folder
from tests.helpers import ENCODERS, ROOT, SMOLVLM, TINY, assert_refused, shared_data

CONFIGS = ROOT / "recipes" / "configs"
GB = 2**30


@pytest.fixture
def shipped(dialogues, tmp_path, monkeypatch):
    """A shipped recipe, over its backbone at full size."""
    monkeypatch.chdir(ROOT)
    write_dialogues(tmp_path / "d.jsonl", dialogues)

    def load(name, **flags):
        paths = {"train_data": f"{tmp_path}/d.jsonl", "output_dir": f"{tmp_path}/out"}
        recipe = Recipe.load(CONFIGS / name, paths | ENCODERS | flags)
        if recipe.backbone in MODELS:
            return replace(recipe, backbone=str(full_size_folder(recipe.backbone, tmp_path / "backbone")))
        return replace(recipe, backbone=str(TINY)) if recipe.backbone == SMOLVLM else recipe

    return load


@pytest.mark.parametrize("name", sorted(path.name for path in CONFIGS.glob("*.yaml")))
def test_every_shipped_recipe_builds_on_the_meta_device(shipped, name, tmp_path):
    is_large = "7b" in name or "8b" in name or "13b" in name
    plan = dry_run(shipped(name), gpus=8 if is_large and "qlora" not in name else 1)
    modules = "memory" if name.startswith("memory") else "focus" if "focus" in name else "memory and focus"
    assert modules in plan.trained and not (tmp_path / "out").exists()
    if is_large:
        assert plan.parameters > 7e9 and plan.global_batch == 32
        assert set(plan.trained) - {"memory and focus"} == ({"LoRA"} if "lora" in name else {"projector", "decoder"})


@pytest.mark.parametrize("name", ["llava_1_5_13b.yaml", "qwen_vl_7b.yaml"])
def test_the_papers_settings(shipped, name):
    recipe = shipped(name)
    assert recipe.trainer["learning_rate"] == recipe.module_learning_rate == 1e-5 and recipe.random_crop
    assert (recipe.trainer["optim"], recipe.trainer["lr_scheduler_type"]) == ("adamw_torch", "cosine")
    assert 3 <= recipe.trainer["num_train_epochs"] <= 5


def test_the_estimate_of_weights_and_optimizer_is_deepspeeds_own_or_a_little_more(shipped):
    from deepspeed.runtime.zero.stage3 import estimate_zero3_model_states_mem_needs

    plan = dry_run(shipped("llava_1_5_13b.yaml", unfreeze="all"), gpus=8)
    options = {"num_gpus_per_node": 8, "cpu_offload": False, "cpu_offload_params": False}
    _, theirs, _ = estimate_zero3_model_states_mem_needs(plan.parameters, 32064 * 5120, **options)
    assert theirs <= GB * sum(plan.memory_gb[use] for use in ("weights", "gradients", "optimizer")) <= 1.15 * theirs


@pytest.mark.parametrize("lora", [False, True])
def test_the_estimate_of_activations_covers_what_autograd_keeps(tmp_path, pictures, lora):
    config = read_json(full_size_folder("llava-hf/llava-1.5-7b-hf", tmp_path) / "config.json")
    shape = {"hidden_size": 256, "intermediate_size": 688, "num_hidden_layers": 8, "num_attention_heads": 2}
    config["text_config"] |= shape | {"vocab_size": 1024}
    config["vision_config"] |= {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
    write_json(tmp_path / "config.json", config)
    settings = CamvrConfig(memory_dim=16, focus_gate=True, **ENCODERS)  # the most: no turn can share a gated picture
    model = CamvrModel.from_backbone(tmp_path, settings, device_map="meta", dtype="float32")
    model.add_lora(targets="all") if lora else model.unfreeze("decoder")
    sample = Sample(Dialogue("d", [Turn("What is it?", ["red"], pictures[:1]), Turn("And?", ["no"])]), [True, True])
    batch = largest_batch(model, [sample], 1)
    estimate = activation_bytes(model, batch, itemsize=4, checkpointing=False)

    model = CamvrModel(model.backbone.to_empty(device="cpu"), model.config).train()  # the values are of no account
    weights, kept = {weight.untyped_storage().data_ptr() for weight in model.parameters()}, {}

    def note(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.no_grad():
        for tensor in (*model.parameters(), *model.buffers()):
            tensor.zero_()
    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        model([sample.dialogue])
    measured = sum(size for address, size in kept.items() if address not in weights)
    assert measured <= estimate <= 1.5 * measured, estimate / measured


@pytest.mark.parametrize(
    "values",
    [
        {"num_train_epochs": 2.5, "gradient_accumulation_steps": 2},
        {"num_train_epochs": 1, "bptt_turns": 2},
        {"num_train_epochs": 2, "per_device_train_batch_size": 2, "dataloader_drop_last": True},
    ],
)
def test_the_number_of_steps_is_trainers(recipe, tmp_path, values):
    settings = recipe(max_steps=-1, **values)
    expected = dry_run(settings).steps
    train(settings)
    assert read_json(tmp_path / "run" / "trainer_state.json")["global_step"] == expected


def test_the_command_shows_a_sample_and_needs_no_weights(camvr, dialogues, tmp_path):
    write_dialogues(tmp_path / "d.jsonl", dialogues)
    backbone = full_size_folder("llava-hf/llava-1.5-13b-hf", tmp_path / "llava")
    flags = ("--backbone", backbone, "--train_data", tmp_path / "d.jsonl", "--output_dir", tmp_path / "out")
    flags += tuple(f"--{key}={name}" for key, name in ENCODERS.items())
    command = ("train", "--config", CONFIGS / "llava_1_5_13b_qlora.yaml", *flags, "--dry_run")
    plan = json.loads(camvr(*command, "--json", "--bptt_turns", 2).out)
    third = plan["sample"][2]
    assert third["prompt"].startswith("<s> A chat") and third["supervised"] == ["▁circle", "</s>"]
    said = "USER: [576 image tokens] \nCall the red object Tom. ASSISTANT: OK.</s>USER: My pet is a very small dog."
    asked = "USER: [576 image tokens] \nWhat shape is Tom? ASSISTANT:"
    assert third["prompt"].endswith(f"{said} ASSISTANT: OK, a dog.</s>{asked}")
    tight = json.loads(camvr(*command, "--json", "--recall_tokens", 8, "--recall_pictures", 0).out)["sample"][2]
    assert tight["prompt"].endswith(asked.replace("What", "[8 memory tokens]What")) and "pet" not in tight["prompt"]
    shown = camvr(*command, "--show", "text").out
    assert "What is my lunch?" in shown and "GB on each GPU" in shown and "Steps:    3, of 32 samples" in shown
    assert_refused(camvr(*command, "--show", "txet"), "Did you mean 'text'")
    assert_refused(camvr(*command, "--max_length", 600), "Turn 1 of dialogue 'changes'")
    assert_refused(camvr(*command[:-1], "--num_gpus", 8), "go with --dry_run")


def test_an_answer_that_the_tokenizer_would_garble_is_named(recipe, tmp_path):
    folder = full_size_folder("llava-hf/llava-1.5-7b-hf", tmp_path / "llava")
    tokenizer = read_json(tiny.folder("tiny:llava") / "tokenizer.json")
    tokenizer["model"]["vocab"]["<lost>"] = tokenizer["model"]["vocab"].pop("<0xC3>")
    write_json(folder / "tokenizer.json", tokenizer)
    write_dialogues(tmp_path / "d.jsonl", [Dialogue("menu", [Turn("Where?", ["the café"])])])
    with pytest.raises(InputError, match=r"Dialogue 'menu': the answer 'the café' comes back"):
        dry_run(recipe(backbone=str(folder), train_data=str(tmp_path / "d.jsonl")))


@pytest.mark.parametrize("run", [dry_run, train])
@pytest.mark.parametrize(
    "change",
    [
        {"normalizer": {"type": "Prepend", "prepend": " "}},
        {"normalizer": {"type": "Strip", "strip_left": True, "strip_right": False}},
    ],
    ids=["a stray space", "a lost space"],
)
def test_a_tokenizer_that_would_teach_a_stray_token_is_refused(recipe, tmp_path, run, change):
    folder = shutil.copytree(TINY, tmp_path / "backbone")
    write_json(folder / "tokenizer.json", read_json(folder / "tokenizer.json") | change)
    with pytest.raises(InputError, match="its tokenizer adds or changes tokens"):
        run(recipe(backbone=str(folder)))
    assert not (tmp_path / "run").exists()


def test_llavas_tokenizer_as_transformers_loads_it_would_be_refused(dialogues):
    backbone = load_backbone(shared_data("llava"), device_map="meta")
    check_template(backbone)
    check_labels(backbone, dialogues)
    as_loaded = Llava(backbone.model, AutoProcessor.from_pretrained(shared_data("llava")), backbone.source)
    assert as_loaded.answer_ids("Yes") == [29871, 3869, 2]
    with pytest.raises(InputError, match='gives "<s>  A chat'):
        check_template(as_loaded)
    with pytest.raises(InputError, match=r"comes back from the tokenizer of .* as ' "):
        check_labels(as_loaded, dialogues)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"zero_optimization": {"stage": 3, "overlap_com": True}}, "overlap_com: Extra inputs"),
        ({"zero_optimization": {"stage": 3, "offload_optimizer": {"device": "gpu"}}}, "offload_optimizer.device"),
        ({"zero_optimization": {"stage": 3, "offload_optimizer": "cpu"}}, "offload_optimizer must be an object"),
        ({"zero_optimization": {"stage": 3, "sub_group_size": "auto"}}, 'sub_group_size is "auto"'),
        ({"zero_optimisation": {"stage": 3}}, "'zero_optimisation' is empty or misspelt"),
        ({"bf16": True}, "bf16 must be an object"),
    ],
)
def test_what_deepspeed_would_refuse_is_found(recipe, config, message):
    with pytest.raises(InputError, match=message):
        dry_run(recipe(deepspeed=config))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"attn_implementation": "flash_attn"}, "Did you mean 'flash_attention"),
        ({"resume_from_checkpoint": "absent"}, "not a whole training checkpoint"),
        ({"per_device_train_batch_size": 4, "dataloader_drop_last": True}, "does not fill one batch"),
    ],
)
def test_what_trainer_would_refuse_is_found(recipe, values, message):
    with pytest.raises(InputError, match=message):
        dry_run(recipe(**values))


def test_only_stage_3_offloads_weights_and_a_plan_that_cannot_fit_says_so(shipped):
    def plan(stage, gpus=8):
        zero = {"stage": stage, "offload_param": {"device": "cpu"}, "offload_optimizer": None}
        return dry_run(shipped("llava_1_5_13b.yaml", deepspeed={"zero_optimization": zero}), gpus)

    kept, offloaded = plan(2, gpus=1), plan(3)
    assert kept.memory_gb["weights"] == pytest.approx(2 * kept.parameters / GB) == offloaded.offloaded_gb
    assert "GPUs of 80 GB" in kept.warnings[0] and kept.offloaded_gb == offloaded.memory_gb["weights"] == 0


def test_the_size_of_a_checkpoint_is_near_the_real_one(recipe, tmp_path):
    settings = recipe(unfreeze="all", lora_rank=0, max_steps=1)
    expected = dry_run(settings).checkpoint_gb * GB
    train(settings)
    files = [path for path in (tmp_path / "run" / "checkpoint-1").rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) == pytest.approx(expected, rel=0.1)
