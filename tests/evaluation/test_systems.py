"""Baselines, benchmarks' own scores, and several processes."""

import json
import shutil

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import AutoProcessor, InstructBlipForConditionalGeneration

from camvr import CamvrModel
from camvr.backbones import tiny
from camvr.data import Dialogue, Turn, write_dialogues
from tests.helpers import OFF, TINY, assert_refused, make_model
from tests.launching import launcher, run


@pytest.mark.parametrize("flags", [[], ["--context", "window:1"], ["--history", "self"]], ids=str)
def test_a_model_run_by_its_own_processor_answers_as_the_backbone_does(evaluate, dialogues, flags, tmp_path):
    processor = AutoProcessor.from_pretrained(TINY, do_image_splitting=False)
    processor.save_pretrained(tmp_path / "untiled")
    make_model(**OFF).backbone.model.save_pretrained(tmp_path / "untiled")
    stock, own = (
        evaluate(tmp_path / "untiled", dialogues, "--stock", *flags),
        evaluate(TINY, dialogues, *flags, out="own"),
    )
    assert stock.texts == own.texts and len(set(own.texts)) > 2
    assert stock.scores["run"]["prompt"] == "the model's own template"
    assert stock.scores["run"]["image_preparation"] == "the model's own processor"


def test_a_baseline_with_weights_missing_is_refused(evaluate, dialogues, tmp_path):
    broken, weights = shutil.copytree(TINY, tmp_path / "broken"), load_file(TINY / "model.safetensors")
    del weights[min(name for name in weights if "vision_model" in name)]
    save_file(weights, broken / "model.safetensors", {"format": "pt"})
    assert_refused(evaluate(broken, dialogues, "--stock"), "lacks 1 of its weights", "vision_model")


def test_instructblip_gets_its_history_as_text(evaluate, dialogues):
    folder, talk = tiny.folder("tiny:instructblip"), dialogues[0]
    model, processor = (
        InstructBlipForConditionalGeneration.from_pretrained(folder),
        AutoProcessor.from_pretrained(folder),
    )
    expected, prompt = [], ""
    for turn, image in zip(talk.turns, [talk.image_paths()[index] for index in (0, 0, 1, 1)], strict=True):
        prompt += f"Question: {turn.question} Answer:"
        inputs = processor(images=Image.open(image), text=prompt, return_tensors="pt")
        ids = model.generate(**inputs, max_new_tokens=4)[0, inputs["input_ids"].shape[1] :]
        expected.append(processor.decode(ids, skip_special_tokens=True).strip())
        prompt += f" {turn.target} "
    other = Dialogue(
        "other", [Turn("A much longer question, so that the first needs padding?", ["no"], talk.image_paths()[:1])]
    )
    assert evaluate("tiny:instructblip", [talk, other]).texts[:4] == expected and len(set(expected)) > 1
    assert_refused(
        evaluate("tiny:instructblip", dialogues, out="a"), "Turn 1 of dialogue 'late' does not have one image"
    )
    assert_refused(evaluate("tiny:instructblip", [talk], "--context", "memory", out="a"), "needs a model with a memory")
    for text, phrase in (("</s>?", "spells </s>"), ("x " * 2000, "the limit for tiny:instructblip is 2,048")):
        assert_refused(
            evaluate("tiny:instructblip", [Dialogue("d", [Turn(text, ["a"], other.image_paths())])], out="a"), phrase
        )


def test_visdials_candidates_are_ranked_by_likelihood_after_the_gold_history(evaluate, checkpoint, pictures, tmp_path):
    choices = ["a red circle", "yes", "the square", "no"]
    turns = [
        Turn(f"Round {n}?", [choices[n]], pictures[n:1], choices, extra={"gt_index": n, "round_id": n + 1})
        for n in range(2)
    ]
    result = evaluate(checkpoint, [Dialogue("9", turns, "A shape.", {"image_id": 9})], "--task", "visdial")
    model, expected = CamvrModel.from_pretrained(checkpoint, dtype="float32"), []
    for step in range(2):
        tried = [
            Dialogue("9", [*turns[:step], Turn(f"Round {step}?", [text], pictures[step:1])], "A shape.")
            for text in choices
        ]
        with torch.no_grad():
            losses = [model([one], [[False] * step + [True]], num_items_in_batch=1).loss.item() for one in tried]
        expected.append({"image_id": 9, "round_id": step + 1, "ranks": [sorted(losses).index(x) + 1 for x in losses]})
    assert json.loads((tmp_path / "out" / "submission.json").read_text()) == expected
    assert not any(row.choices for row in result.rows)
    assert (
        result.scores["metrics"]["mean_rank"]["all"]["value"] == (expected[0]["ranks"][0] + expected[1]["ranks"][1]) / 2
    )


@pytest.mark.slow
@pytest.mark.parametrize(("name", "ranks"), [("deepspeed", 2), ("torchrun", 3)])
def test_several_ranks_give_the_files_of_one(camvr, checkpoint, dialogues, name, ranks, tmp_path):
    seven = [Dialogue(f"d{index}", dialogues[index % 3].turns[: 1 + index % 4]) for index in range(7)]
    write_dialogues(tmp_path / "d.jsonl", seven)
    flags = ["--model", checkpoint, "--data", tmp_path / "d.jsonl", "--batch_size", 2, "--context", "swapped"]
    flags += ["--dtype", "float32", "--max_new_tokens", 4, "--metrics", "acc,cider", "--out"]
    assert camvr("eval", *flags, tmp_path / "one").code == 0
    log = run([*launcher(name, ranks), "eval/run.py", *flags, tmp_path / "many"], tmp_path / "log")
    assert log.count("Report: ") == 1
    for file in ("predictions.jsonl", "items.jsonl", "metrics.json"):
        assert (tmp_path / "many" / file).read_text() == (tmp_path / "one" / file).read_text()
