"""The trainer's own steps teach the memory: from any file, from labels alone, and from another checkpoint's."""

import shutil
from dataclasses import replace

import pytest
import torch

from camvr import CamvrModel, InputError
from camvr.backbones import Backbone
from camvr.data import Dialogue, Turn, write_dialogues
from camvr.dialogue.checkpoint import CONFIG_FILE
from camvr.plumbing.files import read_json, write_json
from camvr.training import dry_run, train
from tests.experiments.sweeps import write_sweep
from tests.helpers import FIXTURES, ROOT, assert_close, assert_refused, stored

SMOKE = ROOT / "recipes" / "configs" / "smoke.yaml"
STILL = {"learning_rate": 0, "module_learning_rate": 0, "max_steps": 1}
LABELS = {"answer_loss": False, "use_focus": False, "lora_rank": 0, "module_learning_rate": 0.01}
HEAD_GATE_AND_READ = ("vcmu.said.", "vcmu.gated_write.", "vcmu.attention_read.", "vcmu.need.")
THINGS = ("cat", "bus", "kite", "lamp", "boat", "cake", "door", "fern")


def memory_in(folder):
    return {name: weight for name, weight in stored(folder).items() if name.startswith("vcmu.")}


def moved(after, before):
    earlier = stored(before)
    return {name for name, weight in memory_in(after).items() if not torch.equal(weight, earlier[name])}


@pytest.fixture(scope="module")
def smoke_start(tmp_path_factory):
    """It is filled by the first test that needs it."""
    return tmp_path_factory.mktemp("smoke") / "start"


@pytest.mark.parametrize("turns", [2, 5])
def test_an_ordinary_llava_file_moves_most_of_the_memory(camvr, pictures, smoke_start, tmp_path, turns):
    records = []
    for number, thing in enumerate(THINGS):
        said = ["<image>\nWhat is in the picture?", f"A {thing} in a room."]
        for other in (THINGS * 2)[number : number + turns - 1]:
            said += [f"Is the {other} near the window?", f"Yes, the {other} is." if other == thing else "No."]
        messages = [{"from": ("human", "gpt")[place % 2], "value": text} for place, text in enumerate(said)]
        records.append({"id": thing, "image": str(pictures[number % 3]), "conversations": messages})
    write_json(tmp_path / "llava.json", records)
    command = ("train", "--config", SMOKE, "--train_data", tmp_path / "llava.json", "--val_data", "none")
    if not smoke_start.exists():
        assert camvr(*command, "--output_dir", smoke_start, *(f"--{key}={one}" for key, one in STILL.items())).code == 0
    assert camvr(*command, "--output_dir", tmp_path / "run").code == 0
    assert not read_json(tmp_path / "run" / "camvr_run.json").get("weight_decay")  # which would move them too
    every, changed = memory_in(smoke_start).keys(), moved(tmp_path / "run", smoke_start)
    assert len(changed) >= 0.8 * len(every), every - changed
    for part in HEAD_GATE_AND_READ:
        assert any(name.startswith(part) for name in changed), part


def test_teacher_share_is_how_many_turns_the_decoder_teaches(recipe, pictures, tmp_path, monkeypatch):
    talk = Dialogue("d", [Turn(f"Is the {thing} red?", ["yes"], pictures[:1] * (thing == "cat")) for thing in THINGS])
    write_dialogues(tmp_path / "d.jsonl", [talk])
    passes, rows = [], Backbone.rows

    def watched(self, prompts, answers):
        if any(answers):  # the focus's teacher gives none
            passes.append({prompt.question for prompt in prompts})
        return rows(self, prompts, answers)

    monkeypatch.setattr(Backbone, "rows", watched)
    asked, taught = [turn.question for turn in talk.turns], {}
    for share in (0, 1e-9, 1):
        passes.clear()
        train(recipe(str(share), train_data=str(tmp_path / "d.jsonl"), teacher_share=share, max_steps=1))
        *taught[share], decoded = passes
        assert decoded == set(asked)
    assert taught == {0: [], 1e-9: [{asked[-1]}], 1: [set(asked[1:])]}  # the first has no past
    assert moved(tmp_path / "1", tmp_path / "0")
    with pytest.raises(InputError, match="teacher_share must be from 0 to 1"):
        recipe(teacher_share=2)


@pytest.fixture
def labelled(tmp_path):
    """Questions that name nothing of their evidence, so that only the labels can teach it."""
    talks = []
    for number in range(4):
        turns = [Turn(f"The {thing} is red.", ["OK."]) for thing in THINGS[number : number + 4]]
        turns.insert(number, Turn("My code is 4711.", ["OK."]))
        talks.append(Dialogue(str(number), [*turns, Turn("And?", ["4711"], depends_on=[number + 1], probe=True)]))
    write_dialogues(tmp_path / "labelled.jsonl", talks)
    return dict.fromkeys(("train_data", "val_data"), str(tmp_path / "labelled.jsonl"))


def test_labels_alone_teach_the_read_with_no_decoder_and_the_run_resumes(recipe, labelled, tmp_path, monkeypatch):
    monkeypatch.setattr(Backbone, "rows", lambda *_: pytest.fail("The decoder ran."))
    watching = {"eval_on_start": True, "eval_steps": 12, "save_steps": 8, "per_device_train_batch_size": 2}
    settings, out = recipe(**LABELS, **labelled, **watching, max_steps=12), tmp_path / "run"
    train(settings)
    first, last = (entry for entry in read_json(out / "trainer_state.json")["log_history"] if "eval_loss" in entry)
    assert last["eval_loss"] < first["eval_loss"] / 2 and last["eval_exact_match"] == 1
    unbroken = {name: weight.clone() for name, weight in stored(out).items()}
    (out / CONFIG_FILE).unlink()
    shutil.rmtree(out / "checkpoint-12")
    train(settings)
    assert_close(stored(out), unbroken, 0)


def test_labels_alone_pass_over_a_dialogue_that_has_none(recipe, dialogues, tmp_path):
    settings = recipe(**LABELS, val_data=str(tmp_path / "train.jsonl"), per_device_eval_batch_size=1, max_steps=3)
    assert not all(any(turn.depends_on for turn in one.turns) for one in dialogues) and dry_run(settings)
    assert all(weight.isfinite().all() for weight in train(settings).adapter.parameters())


def test_labels_alone_need_labels_and_a_memory_that_alone_trains(recipe, dialogues, tmp_path):
    for values in ({"use_focus": True}, {"lora_rank": 2}, {"unfreeze": "projector"}, {"recall_tokens": 0}):
        with pytest.raises(InputError, match="without answer_loss the decoder does not run"):
            recipe(**LABELS | values)
    write_dialogues(tmp_path / "bare.jsonl", dialogues[1:2])
    for key in ("train_data", "val_data"):
        with pytest.raises(InputError, match=r"bare\.jsonl: no turn has 'depends_on'"):
            train(recipe(**LABELS, **{key: str(tmp_path / "bare.jsonl")}))
    assert not (tmp_path / "run").exists()


def test_memory_from_takes_the_memory_alone_from_a_checkpoint_of_another_backbone(recipe, checkpoint, tmp_path):
    train(
        settings := recipe(backbone="tiny:llava", memory_from=str(shutil.copytree(checkpoint, tmp_path / "a")), **STILL)
    )
    assert_close(memory_in(tmp_path / "run"), memory_in(checkpoint), 0)
    assert not stored(tmp_path / "run")["outward.weight"].any() and stored(checkpoint)["outward.weight"].any()
    shutil.rmtree(settings.model.memory_from)  # the result, and a run that goes on from it, no longer need it
    assert CamvrModel.from_pretrained(tmp_path / "run").config.memory_from == settings.model.memory_from
    train(replace(settings, init_from=settings.output_dir, output_dir=str(tmp_path / "next")))
    assert_close(stored(tmp_path / "next"), stored(tmp_path / "run"), 0)


def test_a_memory_that_does_not_fit_is_refused_before_anything_is_written(recipe, checkpoint, tmp_path):
    for values, phrase in [
        ({"memory_from": checkpoint, "memory_dim": 16}, "was trained with memory_dim 32"),
        ({"memory_from": FIXTURES / "v2" / "checkpoint"}, "has no memory of today's kind"),
        ({"memory_from": tmp_path}, "not a camvr checkpoint"),
    ]:
        with pytest.raises(InputError, match=phrase):
            train(recipe(**values | {"memory_from": str(values["memory_from"])}))
    with pytest.raises(InputError, match="not a camvr checkpoint"):
        dry_run(recipe(memory_from=str(tmp_path)))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("key", "value", "successor"),
    [
        ("write", "spans", "recall_tokens"),
        ("recall_spans", 6, "recall_tokens"),
        ("memory_warmup_steps", 100, "trainer"),
        ("memory_warmup_learning_rate", 0.1, "trainer"),
    ],
)
def test_a_retired_setting_is_told_its_successor_in_a_recipe_a_flag_and_a_sweep(camvr, tmp_path, key, value, successor):
    (old := tmp_path / "old.yaml").write_text(f"{SMOKE.read_text()}{key}: {value}\n")
    out, phrases = ("--output_dir", tmp_path / "out"), (f"{key} is no longer a setting", successor)
    assert_refused(camvr("train", "--config", old, *out), old, *phrases)
    assert_refused(camvr("train", "--config", SMOKE, f"--{key}", value, *out), *phrases)
    for place in ({"train": {key: value}}, {"rows": [{"name": "Old", "train": {key: value}}]}):
        sweep = write_sweep(tmp_path, **place)
        assert_refused(camvr("sweep", "--config", sweep, "--data", tmp_path, "--out", out[1]), sweep, *phrases)
    assert not out[1].exists()
