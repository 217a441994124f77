"""Files stored by every format version still open whole. A release's fixtures are never made again."""

import json

import pytest
import torch

from camvr import CamvrModel, DialogueState, InputError
from camvr.data import MtifSettings, Prediction, Turn, read_dialogues, read_predictions
from camvr.dialogue.export import export
from camvr.metrics import score
from camvr.metrics.runs import Results
from tests.fixtures.make_v2_forms import FORMS, observe, open_form
from tests.helpers import FIXTURES, OFF, PAPER, TINY, assert_close, make_model

V1, V2 = FIXTURES / "v1", FIXTURES / "v2"


def test_v1_checkpoint_and_state_continue_their_dialogue():
    expected = json.loads((V1 / "expected.json").read_text())
    model = CamvrModel.from_pretrained(V1 / "checkpoint", backbone=TINY, dtype="float32")
    reply = model.chat("What shape is Tom?", state=DialogueState.load(V1 / "state.safetensors"), max_new_tokens=6)
    assert reply.text == expected["text"]
    assert_close(reply.focus, torch.tensor(expected["focus"]))
    assert model(read_dialogues(V1 / "dialogues.jsonl")).loss.item() == pytest.approx(expected["loss"], abs=1e-3)


def test_v1_checkpoint_with_an_unfrozen_part():
    model = CamvrModel.from_pretrained(V1 / "unfrozen", dtype="float32")
    expected = json.loads((V1 / "unfrozen" / "expected.json").read_text())["loss"]
    assert model(read_dialogues(V1 / "dialogues.jsonl")).loss.item() == pytest.approx(expected, abs=1e-3)
    assert model.backbone.unfrozen == ("projector",)


def test_v1_dialogues():
    (dialogue,) = read_dialogues(V1 / "dialogues.jsonl")
    assert (dialogue.id, dialogue.caption) == ("d1", "Three shapes.")
    assert dialogue.turns == (
        Turn("Call the red object Tom.", ("OK.",), (V1 / "scene.png",), instruction_id="i1"),
        Turn("What shape is Tom?", ("circle",), (), ("circle", "square"), (1,), "reference", "i1"),
    )


def test_v1_evaluation():
    results = Results.load(V1 / "evaluation")
    last = read_predictions(V1 / "evaluation" / "predictions.jsonl")[-1]
    assert isinstance(last, Prediction) and (last.turn, last.references, last.depends_on) == (2, ("circle",), (1,))
    today, stored = (
        {(name, group): one and (one["value"], one["n"]) for name, cells in own.items() for group, one in cells.items()}
        for own in (score(results.predictions)["metrics"], results.scores["metrics"])
    )
    assert today.items() >= stored.items()  # the release's intervals had no width
    assert results.focus(0)[2].shape == (8, 8)


def test_v1_mtif_settings_mean_the_basic_suite():
    assert MtifSettings.load(V1 / "mtif.json") == MtifSettings(dialogues=10, seed=3, train_scenes=2, suite="basic")


def test_v2_dialogues():
    first, second = read_dialogues(V2 / "dialogues.jsonl")
    assert (first.id, first.system, first.caption, first.extra) == ("d1", "Be brief.", "Three shapes.", {})
    assert first.turns == (
        Turn("Call the red object Tom.", ("OK.",), (V2 / "../v1/scene.png",)),
        Turn("What shape is Tom?", ("circle",), depends_on=(1,), probe=True),
        Turn("What colour is Tom?", ("red",), depends_on=(1,)),
    )
    assert second.system is None and second.turns == (Turn("Hi", ("Hello.",), extra={"probe": True}),)


def test_v2_mtif_settings():
    photos = {"annotations": V2.resolve() / "coco/instances.json", "images": V2.resolve() / "coco/photos"}
    expected = MtifSettings(10, 3, 2, 2, 4, "full", min_turns=4, max_turns=9, kinds=["undo", "rule"], **photos)
    assert MtifSettings.load(V2 / "mtif.json") == expected


def test_v2_checkpoint_and_state_continue_their_dialogue():
    expected = json.loads((V2 / "expected.json").read_text())
    model = CamvrModel.from_pretrained(V2 / "checkpoint", backbone=TINY, dtype="float32")
    asked = {"question": "What shape is Tom?", "state": DialogueState.load(V2 / "state.safetensors")}
    reply = model.chat(**asked, max_new_tokens=6)
    assert reply.text == expected["text"] and reply.looked_back
    assert model.score_answers(**asked, answers=["circle"]).item() == pytest.approx(expected["likelihood"], abs=1e-3)


@pytest.mark.parametrize("form", FORMS)
def test_every_stored_form_takes_its_turns_as_its_release_did(form, tmp_path):
    expected = json.loads((V2 / "forms.json").read_text())[form]
    found = observe(open_form(form, tmp_path))
    assert found.pop("numbers") == pytest.approx(expected.pop("numbers"), abs=1e-3)
    assert found == expected


def opened(folder):
    model = CamvrModel.from_pretrained(folder / "checkpoint", backbone=TINY, dtype="float32")
    return model, DialogueState.load(folder / "state.safetensors")


@pytest.mark.parametrize("folder", [V1, V2], ids=["v1", "v2"])
def test_a_stored_checkpoint_and_its_state_are_saved_again_and_exported_and_do_not_train(folder, tmp_path):
    (model, state), dialogues = opened(folder), read_dialogues(V1 / "dialogues.jsonl")
    model.save_pretrained(tmp_path / "checkpoint")
    state.save(tmp_path / "state.safetensors")
    again, same = opened(tmp_path)
    asked = ("What shape is Tom?", ["circle"])
    assert torch.equal(again.score_answers(*asked, state=same), model.score_answers(*asked, state=state))
    export(folder / "checkpoint", tmp_path / "export", backbone=TINY, dtype="float32")
    assert_close(
        CamvrModel.from_pretrained(tmp_path / "export", dtype="float32")(dialogues).logits, model(dialogues).logits
    )
    with pytest.raises(InputError, match="cannot train"):
        model.train()(dialogues)
    with pytest.raises(InputError, match="not empty"):
        model.eval().chat("", V1 / "scene.png")


def test_a_state_of_spans_migrates_with_its_words_pictures_and_system_prompt(pictures):
    (old, _), new = opened(V2), make_model()
    state = old.show(system="Be brief.")
    for question, image in (("It is red. It is a star.", pictures[0]), ("A dog.", None), ("And this?", pictures[1:])):
        state = old.remember(question, "", image, state)
    migrated = new.migrate(state, old)
    direct = new.remember_turns(
        [("It is red. It is a star.", ""), ("A dog.", "", pictures[0]), ("And this?", "", pictures[1:])],
        new.show(system="Be brief."),
    )
    own, expected = (new.read(["Why?"], [one])[0] for one in (migrated, direct))
    assert [one.text for one in own.recalled] == ["It is red. It is a star.", "A dog.", "And this?"]
    assert own.recalled == expected.recalled and own.picture_turns == expected.picture_turns == (2, 3, 3)
    assert_close(own.prompt.grids, expected.prompt.grids)
    assert (migrated.turns, migrated.system) == (3, "Be brief.")
    assert new.chat("Why?", state=new.migrate(opened(V2)[1], old), max_new_tokens=1).recalled


def test_no_other_stored_state_is_guessed_at():
    (spans, of_spans), (vectors, of_vectors), new = opened(V2), opened(V1), make_model()
    for call, message in (
        (lambda: new.chat("Why?", state=of_spans), "Load the checkpoint that made it, and give both to .* migrate"),
        (lambda: new.chat("Why?", state=of_vectors), "made by another model"),
        (lambda: new.migrate(of_vectors, vectors), "Only a state of spans"),
        (lambda: new.migrate(new.remember("Hi", "Hi"), new), "Only a state of spans"),
        (lambda: new.migrate(of_spans, vectors), "made by another model"),
        (lambda: make_model(**PAPER).migrate(of_spans, spans), "only to a model with a memory"),
        (lambda: make_model(**OFF).migrate(of_spans, spans), "only to a model with a memory"),
        (lambda: make_model("tiny:llava").migrate(of_spans, spans), "features of another backbone"),
        (lambda: spans.chat("Why?", state=new.remember("Hi", "Hi")), "made by another model"),
    ):
        with pytest.raises(InputError, match=message):
            call()


def test_v3_state_keeps_its_system_prompt():
    model = CamvrModel.from_pretrained(V2 / "checkpoint", backbone=TINY, dtype="float32")
    state = DialogueState.load(FIXTURES / "v3" / "state.safetensors")
    expected = json.loads((FIXTURES / "v3" / "expected.json").read_text())["likelihood"]
    assert state.system == "Be brief." and DialogueState.load(V2 / "state.safetensors").system is None
    assert model.score_answers("What shape is Tom?", ["circle"], state=state).item() == pytest.approx(
        expected, abs=1e-3
    )


def test_v3_checkpoint_and_v4_state_continue_their_dialogue():
    model = CamvrModel.from_pretrained(FIXTURES / "v3" / "checkpoint", backbone=TINY, dtype="float32")
    state = DialogueState.load(FIXTURES / "v4" / "state.safetensors")
    expected = json.loads((FIXTURES / "v4" / "expected.json").read_text())
    asked = {"question": "What shape is Tom in the first photo?", "state": state}
    past = model.recall(**asked)
    assert (list(past.picture_turns), list(map(list, past))) == (expected["picture_turns"], expected["recalled"])
    assert model.score_answers(**asked, answers=["circle"]).item() == pytest.approx(expected["likelihood"], abs=1e-3)
