import math
from random import Random

import pytest
import torch
from PIL import Image, ImageDraw

from camvr import CamvrConfig, CamvrModel, InputError
from camvr.data import Dialogue, Turn
from camvr.training.spans import warmup
from camvr.training.spans.boxes import has_boxes
from camvr.training.spans.labels import Needs
from tests.helpers import SMALL, TINY, make_model

CORNERS = {"top": [0.0, 0.0, 0.5, 0.5], "bottom": [0.5, 0.5, 1.0, 1.0]}


def needs_of(turns):
    """The spans that the last turn needs, by group, and those that it does not, each by its place in the order said."""
    model, state = make_model(write="spans", span_tokens=40), None
    for turn in turns[:-1]:
        state = model.remember(turn.question, "", state=state)
    slots = model.adapter.slots(state.memory[None])
    needs, count = Needs.of(model.backbone, slots, [(turns, len(turns) - 1)]), int(slots.held.sum())

    def said(mask):
        return sorted(count - 1 - place for place in mask.nonzero()[:, 0].tolist())

    return [said(group) for group in needs.groups], said(needs.unneeded[0])


def test_a_turn_depended_on_is_narrowed_to_the_span_with_the_answer():
    told = [Turn("Hello. My pet is a dog."), Turn("Thanks."), Turn("Paint it. Move it.")]
    assert needs_of([*told, Turn("Which pet?", ["dog"], depends_on=[1, 3])]) == ([[1], [3, 4]], [2])


def test_a_turn_that_only_brought_the_earlier_picture_need_not_be_recalled():
    told = [Turn("Hello.", images=["a"]), Turn("Call it Tom."), Turn("Thanks."), Turn("New one.", images=["b"])]
    assert needs_of([*told, Turn("Tom?", ["red"], depends_on=[1, 2, 4], kind="earlier_image")]) == ([[1]], [2])


def test_the_loss_is_that_of_recalling_any_of_a_group_and_nothing_else():
    needs = Needs(torch.tensor([0]), torch.tensor([[True, True, False, False]]), torch.tensor([[0, 0, 1, 0]]).bool())
    loss = needs.loss(torch.tensor([[0.2, 0.5, 0.1, 0.9]]).logit())
    assert loss.item() == pytest.approx(-math.log(1 - 0.8 * 0.5) - math.log(0.9), abs=1e-5)


@pytest.mark.parametrize("box", [[10, 20, 300, 400], [0.5, 0.1, 0.2, 0.9], [0.1, 0.2], "left"])
def test_a_box_in_another_form_is_refused(box):
    with pytest.raises(InputError, match="Turn 2 of dialogue 'd': 'box'"):
        has_boxes(Dialogue("d", [Turn("Hello"), Turn("Where?", extra={"box": box})]))


def test_the_warm_up_teaches_what_to_recall_where_to_point_and_when_to_look_back(tmp_path, monkeypatch):
    picture = Image.new("RGB", (64, 64), "white")
    ImageDraw.Draw(picture).rectangle((0, 0, 31, 31), fill="red")
    picture.save(path := tmp_path / "scene.png")

    def dialogue(rng):
        corner, pause = rng.choice(list(CORNERS)), [Turn("Hello", ["Hi"])] * rng.randint(1, 2)
        named = Turn(f"Tom is {corner}.", ["OK."], [path])
        asked = Turn("Find Tom.", ["OK."], depends_on=[1], extra={"box": CORNERS[corner]})
        back = Turn("And before?", ["red"], [path], kind="earlier_image")
        return Dialogue(corner, [named, *pause, asked, back])

    monkeypatch.setattr(warmup, "_GENERATED_TURNS", 5)
    monkeypatch.setattr(warmup, "_LENGTHS", (5,))
    torch.manual_seed(0)
    model, rng = CamvrModel.from_backbone(TINY, CamvrConfig(**SMALL, write="spans"), dtype="float32"), Random(0)
    dialogues = [dialogue(rng) for _ in range(16)]
    warmup.warm_up_spans(model.adapter, model.features, dialogues, steps=120, learning_rate=5e-3, seed=0)
    for corner, (left, top, right, bottom) in CORNERS.items():
        state = model.remember(f"Tom is {corner}.", "OK.", path)
        state = model.remember("Hello", "Hi", state=model.remember("Hello", "Hi", state=state))
        (focus,) = model.focus_for("Find Tom.", state=state)
        row, column = divmod(int(focus.argmax()), focus.shape[1])
        assert top <= row / focus.shape[0] < bottom and left <= column / focus.shape[1] < right
        (reading,) = model._turn([state]).read(["Find Tom."])
        recalled = (f"Tom is {corner}. OK.", "Hello Hi")  # and not the other greeting
        assert len(reading.prompt.context) == sum(len(model.backbone.word_ids(one)) + 1 for one in recalled) + 2
        looked_back = [model.chat(one, path, state, max_new_tokens=1).looked_back for one in ("And before?", "Hello")]
        assert looked_back == [True, False]
