import json
import shutil
from random import Random

import pytest
import torch

from camvr import CamvrConfig, CamvrModel, InputError
from camvr.data import Dialogue, Turn, read_dialogues, write_dialogues
from camvr.training import Recipe, train
from camvr.training.collator import DialogueCollator
from camvr.training.warmup import recall_words, stated_word, warm_up
from camvr.training.warmup_text import sample_dialogue, whole_words
from tests.helpers import SMALL, TINY, assert_close, make_model


@pytest.fixture
def recipe(dialogues, tmp_path):
    write_dialogues(tmp_path / "train.jsonl", dialogues)
    base = {"backbone": str(TINY), "train_data": str(tmp_path / "train.jsonl"), "dtype": "float32", "use_cpu": True}
    base |= SMALL | {"lora_rank": 2, "memory_warmup_steps": 2, "max_steps": 4, "per_device_train_batch_size": 1}

    def make(name="run", **values):
        return Recipe.from_values(base | {"output_dir": str(tmp_path / name)} | values, "test")

    return make


def trained(model):
    return {name: weight.detach() for name, weight in model.named_parameters() if weight.requires_grad}


def test_the_warm_up_teaches_recall_of_words_it_never_saw_without_the_decoder(monkeypatch):
    torch.manual_seed(0)
    model, calls = CamvrModel.from_backbone(TINY, CamvrConfig(memory_slots=64, memory_dim=64), dtype="float32"), []
    model.backbone.model.model.text_model.register_forward_hook(lambda *_: calls.append(1))
    words, rng = whole_words(model.backbone), Random(1)
    unseen = [sample_dialogue(rng, words[::4]) for _ in range(40)]
    monkeypatch.setattr("camvr.training.warmup.whole_words", lambda _: sorted(set(words) - set(words[::4])))
    table = model.adapter.words.direction(model.backbone.embedding_table())

    def accuracy():
        directions, targets = recall_words(model, unseen)
        return ((directions.sum(dim=1) @ table.T).argmax(dim=1) == targets).float().mean()

    before = accuracy()
    warm_up(model, [], steps=120, learning_rate=1e-2, seed=0)
    assert before < 0.3 and accuracy() > 0.8 and not calls


def test_only_a_word_from_a_turn_depended_on_is_a_warm_up_target():
    backbone = make_model().backbone
    turns = [
        Turn("Call the circle Tom.", ["OK."]),
        Turn("The star is red.", ["OK."]),
        Turn("What shape is Tom?", ["circle"], depends_on=[1]),
        Turn("What color is Tom?", ["red"], depends_on=[1]),
        Turn("Is Tom a circle or a star?", ["circle"], depends_on=[1]),
    ]
    found = [stated_word(backbone, Dialogue("d", turns), index) for index in range(5)]
    assert found == [None, None, *backbone.word_ids("circle"), None, None]


def test_training_lowers_the_loss_and_leaves_a_checkpoint_that_loads(recipe, dialogues):
    settings = recipe(max_steps=40, per_device_train_batch_size=3, learning_rate=0.02, module_learning_rate=0.003)
    model = train(settings)
    loaded = CamvrModel.from_pretrained(settings.output_dir, dtype="float32")
    start = CamvrModel.from_pretrained(f"{settings.output_dir}/warmup", dtype="float32")
    assert torch.equal(loaded(dialogues).logits, model(dialogues).logits)
    assert loaded(dialogues).loss < 0.7 * start(dialogues).loss
    for part in ("words", "vcmu.addressed", "vcmu.encoder.image_attention", "vcmu.gated_write", "avfg", "lora_A"):
        assert any(
            part in name and not torch.equal(weight, trained(start)[name]) for name, weight in trained(model).items()
        )


@pytest.mark.parametrize("still", ["learning_rate", "module_learning_rate"])
def test_new_modules_and_lora_have_their_own_learning_rates(recipe, still):
    settings = recipe(**{still: 0})
    after, before = trained(train(settings)), trained(CamvrModel.from_pretrained(f"{settings.output_dir}/warmup"))
    moved = {name.split(".")[0] for name in after if not torch.equal(after[name], before[name])}
    assert moved == ({"adapter"} if still == "learning_rate" else {"backbone"})


def test_accumulation_equals_one_batch_though_answers_differ_in_length(recipe):
    plain = {"optim": "sgd", "max_steps": 1, "learning_rate": 0.1, "module_learning_rate": 0.1, "max_grad_norm": 0}
    whole = train(recipe("whole", per_device_train_batch_size=3, **plain))
    split = train(recipe("split", gradient_accumulation_steps=3, **plain))
    assert_close(trained(split), trained(whole), 1e-5)


@pytest.mark.parametrize("lost", [["checkpoint-4/trainer_state.json"], ["checkpoint-2", "checkpoint-4"]])
def test_a_stopped_run_resumes_to_the_same_weights(recipe, tmp_path, lost):
    options = {"save_steps": 2, "learning_rate": 0.01, "independent_turn_share": 0.5, "lora_dropout": 0.2}
    unbroken = trained(train(recipe(**options)))
    for path in (tmp_path / "run" / name for name in ["camvr_config.json", *lost]):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    earlier = {
        path: path.stat().st_mtime_ns for name in ("warmup", "checkpoint-2") for path in tmp_path.glob(f"run/{name}/*")
    }
    with pytest.raises(InputError, match="differs in learning_rate"):
        train(recipe(**options | {"learning_rate": 0.5}))
    assert_close(trained(train(recipe(**options))), unbroken, 0)
    assert all(path.stat().st_mtime_ns == time for path, time in earlier.items())


def test_the_feature_cache_does_not_change_the_result(recipe, tmp_path):
    assert_close(trained(train(recipe("cached"))), trained(train(recipe("fresh", cache_features=False))), 1e-6)
    assert len(list(tmp_path.glob("cached/features/**/*.safetensors"))) == 3
    assert not (tmp_path / "fresh" / "features").exists()


@pytest.mark.parametrize(
    "values",
    [
        {"use_memory": False, "use_focus": False, "history_window": None},
        {"use_memory": False, "lora_rank": 0},
        {"write": "pooled", "write_answers": False, "initial_memory": "zeros", "focus_norm": "batch"},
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


def test_dependent_turns_are_always_decoded_and_others_by_their_share(mtif):
    collator = DialogueCollator(independent_turn_share=0.25)
    dialogues = read_dialogues(mtif / "train.jsonl")
    picks = [pair for dialogue in dialogues for pair in zip(dialogue.turns, collator.supervised(dialogue), strict=True)]
    independent = [is_picked for turn, is_picked in picks if not turn.depends_on]
    assert all(is_picked for turn, is_picked in picks if turn.depends_on)
    assert sum(independent) / len(independent) == pytest.approx(0.25, abs=0.04)
