import json
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
import torch
from PIL import Image
from torch.nn import functional as F

from camvr import InputError
from camvr.data import Dialogue, Turn, write_dialogues
from camvr.dialogue.losses.answer import is_distilled
from camvr.dialogue.losses.focus import box_loss, covered
from camvr.dialogue.losses.read import Teaching
from camvr.dialogue.losses.teacher_forcing import Script
from camvr.training import train
from camvr.training.corpus import Sample, speaks_of_position, stretches
from camvr.training.labels import find_sample
from tests.helpers import ROOT, TINY, Stock, assert_close, make_model

COLOURS = ("red", "blue", "green", "yellow")
QUARTERS = [[x, y, x + 0.5, y + 0.5] for y in (0, 0.5) for x in (0, 0.5)]


def scene(rng, path):
    picture, boxes = Image.new("RGB", (64, 64)), dict(zip(rng.sample(COLOURS, 4), QUARTERS, strict=True))
    for colour, box in boxes.items():
        picture.paste(colour, [int(64 * side) for side in box])
    picture.save(path)
    return boxes


def test_boxes_teach_the_map_to_follow_a_name_and_an_it_and_the_answers_stay(recipe, untrained, tmp_path):
    rng, dialogues = Random(0), []
    for number in range(13):
        boxes, turns = scene(rng, path := tmp_path / f"{number}.png"), [Turn("Hello", ["Hi"], [path])]
        for colour, other in zip(rng.sample(COLOURS, 4), rng.sample(COLOURS, 4), strict=True):
            turns += [Turn(f"Look at the {colour} object.", ["OK."])]
            asks = {"Where is it?": colour, f"Where is the {other} object?": other}
            turns += [Turn(text, extra={"box": boxes[meant]}, probe=True) for text, meant in asks.items()]
        dialogues.append(Dialogue(str(number), turns))
    write_dialogues(data := tmp_path / "boxes.jsonl", dialogues[1:])
    settings = {"independent_turn_share": 0, "memory_learning_rate": 0, "module_learning_rate": 0.005, "lora_rank": 0}
    model = train(recipe(train_data=str(data), max_steps=50, per_device_train_batch_size=2, **settings))
    state, hits = None, []
    for turn in dialogues[0].turns:
        if turn.probe:
            quarters = F.adaptive_max_pool2d(model.focus_for(turn.question, state=state)[0][None], 2)
            hits.append(QUARTERS[quarters.argmax()] == turn.extra["box"])
        else:
            state = model.remember(turn.question, turn.target, turn.images, state)
    assert hits == [True] * 8 and not model.adapter.outward.weight.any()
    assert_close(model.adapter.vcmu.state_dict(), untrained().adapter.vcmu.state_dict(), 0)


@pytest.mark.parametrize(
    ("extra", "has_picture", "phrase"),
    [
        ({"box": [10, 20, 30, 40]}, True, "as shares of the picture"),
        ({"box": [0.5, 0, 0.5, 1]}, True, "x0 below x1"),
        ({"box": "the blue one"}, True, "rename it"),
        ({"box": [0, 0, 1, 1], "boxes": []}, True, "both"),
        ({"boxes": [0, 0, 1, 1]}, True, "a list of"),
        ({"box": "[0, 0, 1, 1]"}, False, "no picture is in view"),
    ],
)
def test_a_bad_box_is_refused_by_its_place(recipe, pictures, tmp_path, extra, has_picture, phrase):
    turns = [Turn("Hi", ["Hi"], pictures[:has_picture]), Turn("Where?", ["here"], extra=extra)]
    write_dialogues(data := tmp_path / "bad.jsonl", [Dialogue("d", turns)])
    with pytest.raises(InputError, match=f"bad.jsonl.*'d', turn 2.*{phrase}"):
        train(recipe(train_data=str(data)))


def test_a_run_that_would_teach_nothing_is_refused(recipe, pictures, tmp_path):
    for turn, settings in (
        (Turn("Hi", [], pictures[:1], extra={"boxes": []}), {"use_focus": False}),
        (Turn("Hi", ["Hi"], pictures[:1], extra={"bbox": QUARTERS[0]}), {"independent_turn_share": 0}),
    ):
        write_dialogues(data := tmp_path / f"{len(turn.answers)}.jsonl", [Dialogue("d", [turn])])
        with pytest.raises(InputError, match="would teach nothing"):
            train(recipe(train_data=str(data), **settings))


def test_a_table_of_boxes_with_no_answers_trains_and_validates(recipe, pictures, tmp_path):
    data = tmp_path / "d.csv"
    data.write_text(f'id,image,question,answer,box\nd,{pictures[0]},Where?,,"[0, 0, 0.5, 0.5]"\n')
    model = train(settings := recipe(train_data=str(data), val_data=str(data), max_steps=3))
    log = json.loads(Path(settings.output_dir, "trainer_state.json").read_text())["log_history"]
    (focus,) = model.focus_for("Where?", pictures[0])
    expected = box_loss(focus.logit(), covered(QUARTERS[:1], (0, 0, 1, 1), focus.shape))
    assert [one["eval_loss"] for one in log if "eval_loss" in one][-1] == pytest.approx(expected.item(), abs=1e-3)


def test_distill_is_read_as_any_flag_is():
    marks = [
        is_distilled(Turn("?", extra={"distill": value})) for value in (True, "TRUE", "yes", 1, "Alone", "", "no", 0)
    ]
    assert marks == [True] * 5 + [False] * 3
    with pytest.raises(InputError, match="true or false"):
        is_distilled(Turn("?", extra={"distill": "maybe"}))


def test_a_dry_run_takes_boxes_alone(camvr, pictures, tmp_path):
    write_dialogues(data := tmp_path / "d.jsonl", [Dialogue("d", [Turn("Hi", [], pictures[:1], extra={"boxes": []})])])
    flags = ("--backbone", "tiny:llava", "--train_data", data, "--output_dir", tmp_path / "out", "--dry_run")
    result = camvr("train", "--config", ROOT / "recipes/configs/smolvlm_256m_focus.yaml", *flags)
    assert result.code == 0 and "by its boxes" in result.out and "Trained:  focus" in result.out, result.err


def test_a_dialogue_with_boxes_is_not_cropped_and_each_box_is_in_one_stretch(pictures):
    turns = [Turn("Hi", ["Hi"], pictures[:1]), *[Turn("What?", extra={"box": QUARTERS[0]}, probe=True)] * 6]
    assert speaks_of_position(Dialogue("d", turns)) and not speaks_of_position(Dialogue("d", turns[:1]))
    parts = stretches(Sample(Dialogue("d", turns), [False] * 7), 3)
    assert [part.focus_turns() for part in parts] == [2, 3, 1]
    assert find_sample(parts, "d").focus_turns() == 6


def test_a_marked_turn_has_kl_from_stock_transformers_in_place_of_cross_entropy(pictures):
    model, texts = make_model(lora=True, focus_again="centre", again_tokens=2), ["What is it?", "A red star."]
    marked, plain = Turn(texts[0], texts[1:], pictures[:1], extra={"distill": True}), Turn("Why?", ["It is."])
    with torch.no_grad():
        output = model([Dialogue("d", [marked, plain])], num_items_in_batch=1, teaching=Teaching(distils=True))
    stock, ids = Stock(TINY).answer_logits(texts, pictures[:1])
    own, rest = output.logits.log_softmax(dim=1).tensor_split([len(ids)])
    divergence = (stock.softmax(dim=1) * (stock.log_softmax(dim=1) - own)).sum()
    assert divergence > 0.01
    assert_close(output.loss, divergence + F.nll_loss(rest, output.labels[len(ids) :], reduction="sum"), 1e-3)
    assert all(weight.requires_grad for key, weight in model.named_parameters() if ".lora_" in key)


@pytest.mark.parametrize("views", [(), (0,), (0, 1), (0, 2)])
def test_a_turn_marked_alone_is_held_to_stock_transformers_with_no_earlier_turn(pictures, views):
    model, texts = make_model(lora=True), ["What is it?", "A red star."]
    shown = [pictures[views.index(step) :][:1] if step in views else () for step in range(3)]
    turns = [Turn("Hi.", ["Hello."], shown[0]), Turn("Look.", ["OK."], shown[1])]
    dialogue = Dialogue(
        "d", [*turns, Turn(texts[0], texts[1:], shown[2], extra={"distill": "alone"})], system="Be brief."
    )
    with torch.no_grad():
        output = model([dialogue], [[False, False, True]], num_items_in_batch=1, teaching=Teaching(distils=True))
    stock, _ = Stock(TINY).answer_logits(texts, shown[views[-1]] if views else (), system="Be brief.")
    divergence = F.kl_div(output.logits.log_softmax(dim=1), stock.softmax(dim=1), reduction="sum")
    assert_close(output.loss, divergence, 1e-3)


def test_probes_that_bring_one_picture_encode_it_once_and_score_as_they_do_apart(pictures):
    model, probes = make_model(lora=True), [Turn(text, ["Red."], pictures[:1], probe=True) for text in ("Why?", "How?")]
    encoded = []
    model.backbone.encoder.register_forward_hook(lambda *_: encoded.append(1))
    with torch.no_grad():
        first, second = model.features.batch(Script.of([Dialogue("d", probes)], None).pictures)
        assert first is second and len(encoded) == 1
        apart = torch.cat([model([Dialogue("d", [probe])]).logits for probe in probes])
        assert_close(model([Dialogue("d", probes)]).logits, apart, 1e-4)


def test_with_no_backbone_to_ask_a_marked_answer_is_taught_without_its_end():
    (model := make_model()).unfreeze("projector")
    dialogue = Dialogue("d", [Turn("What is it?", ["A red"], extra={"distill": True})])
    with torch.no_grad():
        loss, logits, labels = model([dialogue], num_items_in_batch=1, teaching=Teaching(distils=True))
    assert_close(loss, F.cross_entropy(logits[:-1], labels[:-1], reduction="sum"))


@pytest.mark.parametrize(("settings", "moves"), [({}, False), ({"unfreeze": "projector"}, True)])
def test_a_run_on_marked_turns_stays_the_backbone_unless_that_trains(recipe, dialogues, tmp_path, settings, moves):
    marked = [replace(one, turns=[replace(turn, extra={"distill": True}) for turn in one.turns]) for one in dialogues]
    write_dialogues(data := tmp_path / "marked.jsonl", marked)
    model = train(recipe(train_data=str(data), optim="sgd", max_steps=2, **settings))
    largest = max(weight.abs().max() for key, weight in model.named_parameters() if "lora_B" in key)
    assert (largest > 1e-6) == moves
