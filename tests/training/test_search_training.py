"""Training a search head, in one process and on two CPU ranks bound to 127.0.0.1."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from camvr import InputError, MaqiuModel
from camvr.data.scenes import build_scenes
from camvr.evaluation.search.run import evaluate_search
from camvr.evaluation.search.settings import SearchEvalSettings
from camvr.training.launch import resolve_values
from camvr.training.search import SearchRecipe, train_search
from camvr.training.search.recipe import SearchCorpus
from tests.helpers import ROOT, assert_close, assert_refused
from tests.launching import launcher, run

SMALL = {"encoder": "tiny:blip", "memory_tokens": 4, "visual_history": 3, "dropout": 0.0, "use_cpu": True}
SMALL |= {"max_steps": 4, "per_device_train_batch_size": 4, "logging_steps": 1, "module_learning_rate": 0.01}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """Dialogues of 1 to 11 rounds, two about each training picture."""
    build_scenes(folder := tmp_path_factory.mktemp("search") / "scenes", train=16, val=5, test=1, train_dialogues=2)
    records = json.loads((folder / "train.json").read_text())
    ragged = [one | {"dialog": one["dialog"][: 1 + row * 7 % 11]} for row, one in enumerate(records)]
    (folder / "ragged.json").write_text(json.dumps(ragged[:1] + ragged[2:] + ragged[1:2]))
    return folder


@pytest.fixture
def recipe(scenes, tmp_path):
    base = SMALL | {"train_data": str(scenes / "ragged.json"), "val_data": str(scenes / "val.json"), "dtype": "float32"}
    return lambda name="run", **values: SearchRecipe.from_values(
        base | {"output_dir": str(tmp_path / name)} | values, "test"
    )


def history(folder, key):
    entries = json.loads((folder / "trainer_state.json").read_text())["log_history"]
    return {entry["step"]: entry[key] for entry in entries if key in entry}


def stored(folder):
    return load_file(folder / "maqiu_model.safetensors")


def test_training_teaches_the_memory_to_keep_round_1(recipe, tmp_path):
    """Only that round tells the pictures apart, and with no zero-shot start only the memory can carry it on."""
    records = []
    for color in ("red", "green", "blue", "yellow"):
        Image.new("RGB", (16, 16), color).save(tmp_path / f"{color}.png")
        records.append({"img": f"{color}.png", "dialog": ["a wall", color, "no", "no", "no"]})
    (data := tmp_path / "walls.json").write_text(json.dumps(records))
    values = {"zero_shot_start": False, "use_visual_history": False, "encoder": "tiny:siglip", "eval_strategy": "no"}
    train_search(recipe(train_data=str(data), max_steps=60, **values))
    settings = {"methods": "rewritten", "models": tmp_path / "run", "k": 1, "dtype": "float32"}
    scores = evaluate_search(SearchEvalSettings(data=data, out=tmp_path / "scores", **settings))
    assert [one["by_round"]["recall@1"]["4"]["value"] for one in scores.values()] == [0.25, 1]


def test_the_kept_checkpoint_is_the_best_on_validation(recipe, scenes, tmp_path, caplog):
    """The rate climbs until it does harm, so that the last step is not the best, and no step beats the start."""
    values = {"eval_steps": 1, "save_total_limit": 9, "metric_for_best_model": "loss", "module_learning_rate": 0.3}
    train_search(recipe(max_steps=3, lr_scheduler_type="linear", warmup_steps=6, clauses=False, **values))
    folder = tmp_path / "run"
    losses = history(folder, "eval_loss")
    best = min(range(1, 4), key=losses.get)
    assert best != 3 and "no better than the untrained head" in caplog.text
    assert_close(stored(folder), stored(folder / f"checkpoint-{best}"), 0)
    pictures = [path for split in ("train", "val") for path in scenes.glob(f"images/{split}-*")]
    (tmp_path / "space.json").write_text(json.dumps(list(map(str, pictures))))
    settings = {"space": tmp_path / "space.json", "models": folder, "dtype": "float32"}
    scores = evaluate_search(SearchEvalSettings(data=scenes / "val.json", out=tmp_path / "scores", **settings))["run"]
    for logged, name in (("eval_mhr", "mhr@10"), ("eval_recall", "recall@10"), ("eval_bri", "bri")):
        assert history(folder, logged)[best] == pytest.approx(scores["metrics"][name]["all"]["value"])


def test_a_stopped_run_resumes_to_the_same_weights(recipe, tmp_path):
    values = {"save_steps": 2, "load_best_model_at_end": False, "dropout": 0.2, "train_text_encoder": True}
    train_search(recipe(**values))
    whole = stored(folder := tmp_path / "run")
    with pytest.raises(InputError, match="already holds a trained model"):
        train_search(recipe(**values))
    shutil.rmtree(folder / "checkpoint-4")
    (folder / "maqiu_config.json").unlink()
    with pytest.raises(InputError, match="has not finished"):
        MaqiuModel.from_pretrained(folder)
    with pytest.raises(InputError, match="differs in temperature"):
        train_search(recipe(**values, temperature=0.1))
    train_search(recipe(**values))
    assert_close(stored(folder), whole, 0)


def test_a_run_resumes_only_with_its_pictures_and_takes_no_step_past_its_last(recipe, scenes, tmp_path):
    values = {"max_steps": 2, "save_steps": 2, "load_best_model_at_end": False, "decay_per_epoch": 0.5}
    train_search(recipe(**values))
    whole, copy = stored(folder := tmp_path / "run"), shutil.copytree(scenes, tmp_path / "copy")
    (folder / "maqiu_config.json").unlink()
    train_search(recipe(**values, images=str(copy)))
    assert_close(stored(folder), whole, 0)
    (folder / "maqiu_config.json").unlink()
    Image.new("RGB", (8, 8)).save(copy / json.loads((copy / "train.json").read_text())[0]["img"])
    with pytest.raises(InputError, match="pictures"):
        train_search(recipe(**values, images=str(copy)))


def test_the_rate_falls_once_an_epoch(recipe, tmp_path):
    train_search(recipe(max_steps=5, per_device_train_batch_size=16, decay_per_epoch=0.5, fusion="iws"))
    assert list(history(tmp_path / "run", "learning_rate").values()) == pytest.approx(
        [0.01, 0.01, 0.005, 0.005, 0.0025]
    )


def test_pictures_that_are_set_aside_are_not_trained_on(recipe):
    corpus = SearchCorpus.read(recipe(val_data=None, val_share=0.25))
    assert {one.target for one in corpus.training} == set(range(corpus.training_pictures)) == set(range(12))
    assert {one.target for one in corpus.validation} == set(range(12, 16)) and len(corpus.validation) == 8


def test_mistakes_are_named_and_leave_nothing(camvr, scenes, tmp_path):
    common = ["--config", ROOT / "recipes/search/smoke.yaml", "--output_dir", tmp_path / "run"]
    for name, count, prefix in (("around", 2, f"../{scenes.name}/"), ("few", 8, "")):
        records = json.loads((scenes / "train.json").read_text())[:count]
        (scenes / f"{name}.json").write_text(json.dumps([one | {"img": prefix + one["img"]} for one in records]))
    for flags, phrase in [
        (["--train_data", scenes / "train.json", "--val_data", scenes / "around.json"], "also trained on"),
        (["--train_data", scenes / "few.json", "--val_data", "none"], "every target is in the top 10"),
        (["--per_device_train_batch_size", 1, "--hard_negatives", 0], "no negatives"),
        (["--train_data", scenes / "train.json", "--val_data", scenes / "ragged.json"], "also trained on"),
        (["--train_data", scenes / "train.json", "--images", tmp_path, "--val_data", "none"], "are missing"),
        (["--memory_token", 3], "Did you mean 'memory_tokens'"),
        (["--decay_per_epoch", 0.9, "--warmup_steps", 5], "whole schedule"),
        (["--metric_for_best_model", "cider"], "mhr or recall or loss"),
        (["--gradient_checkpointing"], "no activation checkpointing"),
    ]:
        assert_refused(camvr("train-search", *common, *flags), phrase)
        assert not (tmp_path / "run").exists()


def test_the_papers_recipe_has_the_papers_settings():
    recipe = SearchRecipe.load(ROOT / "recipes/search/blip_visdial.yaml")
    values, model = resolve_values(recipe, 2), recipe.model
    assert (model.memory_tokens, model.recall_count, model.recall_from, model.visual_history) == (36, 2, 3, 100)
    assert (values["learning_rate"], recipe.module_learning_rate, values["num_train_epochs"]) == (1.25e-5, 1e-4, 36)
    assert 2 * values["per_device_train_batch_size"] == 256 and values["load_best_model_at_end"]


@pytest.fixture(scope="module")
def runs(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    base = SMALL | {"train_data": str(scenes / "ragged.json"), "val_data": str(scenes / "val.json")}
    base |= {"train_sampling_strategy": "sequential", "adam_epsilon": 1e-3, "save_steps": 2, "learning_rate": 0.01}
    base |= {"metric_for_best_model": "loss", "per_device_eval_batch_size": 1}
    scenarios = {"paper": {"train_text_encoder": True, "hard_negatives": 5}, "frozen": {"encoder": "tiny:siglip"}}
    accumulated = scenarios["paper"] | {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 2}
    for name, values in (scenarios | {"apart": accumulated}).items():
        single = {"output_dir": str(folder / f"one-{name}"), "dtype": "float32"}
        train_search(SearchRecipe.from_values(base | values | single, "the test"))

    def plan(mode, name, values):
        config = ROOT / "recipes" / "deepspeed" / f"{mode}.json"
        launch = {"dtype": "float32"} if mode == "ddp" else {"deepspeed": str(config)}
        return base | launch | values | {"output_dir": str(folder / f"{mode}-{name}"), "per_device_train_batch_size": 2}

    resumed = {"resume_from_checkpoint": str(folder / "zero3-paper" / "checkpoint-2"), "load_best_model_at_end": False}
    sharded = [plan(mode, name, values) for mode in ("zero2", "zero3") for name, values in scenarios.items()]
    sharded += [plan("zero3", "resumed", scenarios["paper"] | resumed), plan("zero3", "bf16", {"bf16": True})]
    plain = [plan("ddp", name, values) for name, values in scenarios.items()]
    plain += [plan("ddp", "apart", scenarios["paper"] | {"gather_negatives": False})]
    for name, listed in {"deepspeed": sharded, "torchrun": plain}.items():
        (folder / f"{name}.json").write_text(json.dumps(listed))
        script = Path(__file__).with_name("several_searches.py")
        run([*launcher(name), script, folder / f"{name}.json"], folder / f"{name}.log")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["paper", "frozen"])
@pytest.mark.parametrize("mode", ["ddp", "zero2", "zero3"])
def test_two_ranks_with_gathered_negatives_equal_one_process(runs, mode, scenario):
    two, one = runs / f"{mode}-{scenario}", runs / f"one-{scenario}"
    for key in ("loss", "eval_loss", "eval_mhr"):
        assert len(history(one, key)) > 2 and history(two, key) == pytest.approx(history(one, key), abs=1e-4)
    assert history(two, "grad_norm") == pytest.approx(history(one, "grad_norm"), rel=1e-4)
    assert_close(stored(two), stored(one), 1e-4)


@pytest.mark.slow
def test_two_ranks_that_do_not_gather_equal_two_accumulated_batches(runs):
    assert history(runs / "ddp-apart", "loss") == pytest.approx(history(runs / "one-apart", "loss"), abs=1e-4)
    assert_close(stored(runs / "ddp-apart"), stored(runs / "one-apart"), 1e-4)


@pytest.mark.slow
def test_zero3_resumes_and_runs_in_bfloat16(runs):
    assert_close(stored(runs / "zero3-resumed"), stored(runs / "zero3-paper" / "checkpoint-4"), 0)
    assert stored(runs / "zero3-bf16")["head.tokens"].dtype == torch.bfloat16
    assert MaqiuModel.from_pretrained(runs / "zero3-bf16").head.project_query.weight.any()


@pytest.mark.slow
def test_the_smoke_recipe_launches_as_it_stands(tmp_path):
    flags = ["--config", "recipes/search/smoke.yaml", "--deepspeed", "recipes/deepspeed/zero3.json"]
    run([*launcher("deepspeed"), "recipes/train_maqiu.py", *flags, "--output_dir", tmp_path / "run"], tmp_path / "log")
    assert MaqiuModel.from_pretrained(tmp_path / "run").has_text_encoder
