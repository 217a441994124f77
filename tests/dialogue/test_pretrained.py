"""Real SmolVLM-256M, and real photos."""

import io
import json

import pytest
import torch

from camvr import CamvrConfig, CamvrModel
from camvr.data import Dialogue, MtifSettings, Turn, build_mtif, read_predictions, write_dialogues
from camvr.evaluation import EvalSettings, evaluate
from camvr.training import Recipe, train
from tests.helpers import OFF, ROOT, SMOLVLM, Stock, assert_close

pytestmark = pytest.mark.slow

RECIPES = ROOT / "recipes" / "configs"


@pytest.fixture(scope="module")
def aokvqa(coco):
    """A dialogue for each question: multiple choice, then a question about that answer."""
    dialogues = []
    for item in json.loads((coco / "aokvqa_v1p0_val.json").read_text()):
        options = "\n".join(f"{letter}. {choice}" for letter, choice in zip("ABCD", item["choices"], strict=True))
        question = f"{item['question']}\n{options}\nAnswer with the letter."
        answer, photo = item["choices"][item["correct_choice_idx"]], coco / "val2017" / f"{item['image_id']:012d}.jpg"
        turns = [Turn(question, [answer], [photo], item["choices"]), Turn("Why?", item["rationales"], depends_on=[1])]
        dialogues.append(Dialogue(item["question_id"], turns))
    return dialogues


@pytest.fixture(scope="module")
def stock():
    return Stock(SMOLVLM)


def test_modules_off_equals_stock_logit_for_logit(stock, aokvqa):
    model = CamvrModel.from_backbone(SMOLVLM, CamvrConfig(history_window=None, **OFF), dtype="float32")
    first, second = aokvqa[0].turns
    texts = [first.question, first.target, second.question, second.target]
    (logits_1, ids_1), (logits_2, ids_2) = (stock.answer_logits(texts[:end], first.images) for end in (2, 4))
    with torch.no_grad():
        output = model(aokvqa[:1])
    assert output.labels.tolist() == ids_1 + ids_2
    assert_close(output.logits, torch.cat([logits_1, logits_2]), 1e-3)


def test_no_harm_with_every_default(stock, aokvqa):
    model, system = CamvrModel.from_backbone(SMOLVLM, dtype="float32"), "You are Pixel."
    turns = [*aokvqa[0].turns, Turn("", ["Another."], aokvqa[1].turns[0].images), Turn("And the first?", ["No."])]
    texts = [text for turn in turns for text in (turn.question, turn.target)]
    logits, ids = stock.answer_logits(texts, {0: turns[0].images, 4: turns[2].images}, system=system)
    with torch.no_grad():
        output = model([Dialogue("d", turns, system=system)], [[False, False, False, True]])
    assert output.labels.tolist() == ids
    assert_close(output.logits, logits, 1e-3)


def test_modules_off_answers_all_55_questions_exactly_as_stock(stock, aokvqa, tmp_path):
    write_dialogues(tmp_path / "d.jsonl", [Dialogue(dialogue.id, dialogue.turns[:1]) for dialogue in aokvqa])
    paths = {"data": str(tmp_path / "d.jsonl"), "out": str(tmp_path / "out")}
    accuracy = evaluate(EvalSettings(model=SMOLVLM, dtype="float32", max_new_tokens=8, **paths))["metrics"]["acc"][
        "all"
    ]
    expected = [stock.answer([d.turns[0].question], d.turns[0].images, max_new_tokens=8) for d in aokvqa]
    assert [row.prediction for row in read_predictions(tmp_path / "out" / "predictions.jsonl")] == expected
    print(f"A-OKVQA multiple choice: {accuracy}")
    assert accuracy["n"] == 55 and accuracy["low"] > 0.25  # chance


def test_train_evaluate_and_chat_on_real_photos(camvr, aokvqa, tmp_path, monkeypatch):
    data, model = tmp_path / "d.jsonl", tmp_path / "model"
    write_dialogues(data, aokvqa[:3])
    flags = ("--train_data", data, "--output_dir", model, "--max_steps", 2)
    assert camvr("train", "--config", RECIPES / "smolvlm_256m.yaml", *flags).code == 0
    result = camvr("eval", "--model", model, "--data", data, "--out", tmp_path / "out", "--max_new_tokens", 8, "--json")
    assert json.loads(result.out)["metrics"]["acc"]["all"]["n"] == 6
    monkeypatch.setattr("sys.stdin", io.StringIO("Is there a child in the picture?\n"))
    assert "yes" in camvr("chat", "--model", model, "--image", aokvqa[0].turns[0].images[0]).out.lower()


def test_after_a_short_training_the_memory_beats_a_swapped_one(tmp_path):
    settings = MtifSettings(dialogues=500, val_dialogues=8, test_dialogues=1, train_scenes=8, suite="basic")
    build_mtif(tmp_path / "data", settings)
    overrides = {"train_data": f"{tmp_path}/data/train.jsonl", "output_dir": f"{tmp_path}/model"}
    train(Recipe.load(RECIPES / "smolvlm_256m_mtif.yaml", overrides | {"max_steps": 24}))
    shared = {
        "model": f"{tmp_path}/model",
        "data": f"{tmp_path}/data/val.jsonl",
        "feature_cache": f"{tmp_path}/features",
    }
    memory, swapped = (
        evaluate(EvalSettings(context=context, out=f"{tmp_path}/{context}", max_new_tokens=4, **shared))["metrics"][
            "acc"
        ]["dependent"]
        for context in ("memory", "swapped")
    )
    print(f"memory: {memory}\nswapped: {swapped}")
    assert memory["value"] >= swapped["value"] + 0.3 and memory["low"] > swapped["high"]


def test_the_quick_demo_runs(camvr, tmp_path):
    result = camvr("demo", "--quick", "--out", tmp_path, "--json")
    assert list(json.loads(result.out)) == ["memory", "retrieval", "none", "swapped"]
    assert all((tmp_path / name).exists() for name in ("data/test.jsonl", "model/camvr_config.json", "report.html"))
    assert len(json.loads((tmp_path / "model" / "camvr_config.json").read_text())["backbone"]["revision"]) == 40
