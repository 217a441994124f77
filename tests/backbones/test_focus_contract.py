"""What every family owes the focus."""

from dataclasses import replace

import pytest
import torch
from PIL import Image

from camvr import DialogueState
from camvr.backbones import Prompt
from camvr.backbones.prompt import Again
from camvr.data import Dialogue, Turn
from camvr.decoding.attention import attention_to_pictures
from camvr.decoding.forward import answer_logits
from camvr.dialogue.lengths import turn_lengths
from camvr.dialogue.losses.focus import covered
from camvr.dialogue.losses.read import Teaching
from tests.backbones.test_contract import branching_chat, chat_logits, name  # noqa: F401  (a fixture)
from tests.helpers import OFF, TINY, Stock, assert_close, make_model

# ruff: noqa: F811


def test_the_decoders_attention_is_that_of_stock_transformers(pictures):
    stock, model, question = Stock(TINY), make_model(**OFF), "What is the red one?"
    stock.model.set_attn_implementation("eager")
    inputs, tokens = stock.inputs(["Hi", "Hi", question], pictures[:1]), model.backbone.word_ids(question)
    ids = inputs["input_ids"][0]
    start = next(at for at in range(len(ids)) if ids[at : at + len(tokens)].tolist() == tokens)
    first_layer = stock.model(**inputs, output_attentions=True).attentions[0][0]
    expected = first_layer[:, start : start + len(tokens), ids == model.backbone.image_token_id].mean(dim=(0, 1))
    prompt = Prompt(question, [("Hi", "Hi")], [model.features(pictures[0])], image_age=1)
    ((found,),) = attention_to_pictures(model.backbone, [prompt])
    assert_close(found.flatten(), expected.detach(), 1e-6)


def test_a_prompts_attention_is_the_same_in_any_batch(name, pictures):
    model = make_model(name, **OFF)
    backbone, grids = model.backbone, list(map(model.features, pictures))
    prompts = [Prompt("Where is it?", grids=grids[:1]), Prompt("Is the star red?", grids=grids[:1]), Prompt("Hi")]
    prompts += [Prompt("And now?", [("Look.", "OK.")], grids[1:], image_age=[1, 0])]
    for prompt, together in zip(prompts, attention_to_pictures(backbone, prompts), strict=True):
        assert_close(together, attention_to_pictures(backbone, [prompt])[0], 1e-5)
        assert [own.shape for own in together] == [backbone.project([grid])[0].shape[:2] for grid in prompt.grids]
        assert all(0 < own.sum() < 1 for own in together)
    assert backbone.model.config.get_text_config()._attn_implementation == "sdpa"


@pytest.mark.parametrize(
    ("extra", "share", "learns"), [({"box": [0, 0, 0.5, 0.5]}, 0, True), ({}, 1, True), ({}, 0, False)]
)
def test_boxes_or_the_decoder_teach_a_turn_with_no_answer(name, pictures, extra, share, learns):
    model, large = make_model(name), Image.open(pictures[0]).resize((200, 120))
    turns = [Turn("Look.", [], [large]), Turn("Where is the star?", extra=extra, probe=True)]
    model([Dialogue("d", turns)], teaching=Teaching(share)).loss.backward()
    assert bool(model.adapter.avfg.patches.weight.grad.any()) == learns


def test_a_whole_picture_shown_again_is_a_second_picture(name, pictures):
    model = make_model(name, **OFF)
    grid, answer = model.features(pictures[0]), [model.backbone.answer_ids("OK.")]
    prompt = Prompt("What now?", [("Look.", "OK.")], [grid], image_age=1)
    again = replace(prompt, again=[Again(grid, torch.rand(grid.shape[:2]), 10**6)])
    twice = replace(prompt, grids=[grid, grid], image_age=[1, 0])
    assert_close(answer_logits(model.backbone, [again], answer), answer_logits(model.backbone, [twice], answer), 1e-5)


@pytest.mark.parametrize("form", ["tokens", "crop", "centre"])
def test_what_is_shown_again_leaves_the_pictures_cache_whole(name, pictures, form, monkeypatch):
    monkeypatch.setattr("camvr.dialogue.focus.singles_out", lambda _: True)  # which a random map seldom does
    model = make_model(name, focus_again=form, again_tokens=2)
    with torch.no_grad():
        for texts, _, state, logits, _ in branching_chat(model, pictures):
            (reading,) = model.read(texts[-1:], [state])
            assert len(reading.prompt.again) == 1
            assert_close(logits, answer_logits(model.backbone, [reading.prompt], [[0]])[0])
    state = model.show(pictures[0])
    (reply, _, first), (_, _, second) = (chat_logits(model, text, None, state) for text in ("Why?", "Why?"))
    assert second <= first - model.backbone.grid_tokens(state.grids[0])
    ids = model.backbone.decoder_inputs([model.read(["Why?"], [state])[0].prompt])["input_ids"]
    dialogue = Dialogue("d", [Turn("Why?", [reply.text], pictures[:1])])
    assert ids.shape[1] <= turn_lengths(model, dialogue, window=0, answer_tokens=1)[0] - 1


@pytest.mark.parametrize("size", [(120, 40), (40, 120), (90, 90)])
def test_a_box_and_a_map_lie_over_the_pixels_that_llava_pads(size, tmp_path):
    model, box = make_model("tiny:llava"), (0.5, 0.0, 1.0, 0.5)
    picture = Image.new("RGB", size, "black")
    picture.paste("white", (size[0] // 2, 0, size[0], size[1] // 2))
    backbone, pixels = model.backbone, []
    with backbone.encoder.register_forward_pre_hook(lambda _, inputs: pixels.append(inputs[0][0, 0])):
        state = model.show(picture)
    is_white, frame = (pixels[0] > 1).float(), backbone.picture_frame(size)
    assert (covered([box], frame, is_white.shape)[0] - is_white).abs().mean() < 0.03
    upright = backbone.focus_on_picture(is_white, size)
    assert (upright - covered([box], (0, 0, 1, 1), upright.shape)[0]).abs().mean() < 0.06

    assert torch.equal(backbone.focus_on_picture(upright, size), upright)

    state.save(tmp_path / "state.safetensors")
    state = DialogueState.load(tmp_path / "state.safetensors")
    expected = backbone.focus_on_picture(model.read(["Where?"], [state])[0].maps[0], size)
    assert_close(model.chat("Where?", state=state, max_new_tokens=1).focus, expected)
    assert_close(model.focus_for("Where?", picture)[0], expected)
