import io
import json
import os
import shutil
import subprocess
import sys

import pytest

from camvr import CamvrModel, DialogueState
from tests.helpers import ENCODERS, FIXTURES, ROOT, TINY, assert_close, assert_refused, make_model, write_lines

RECIPE = ROOT / "recipes" / "configs" / "smolvlm_256m.yaml"
BRIEF = ("--backbone", TINY, "--max_steps", 1, *(f"--{key}={name}" for key, name in ENCODERS.items()))


def test_help_and_scoring_do_not_import_torch(tmp_path):
    path = write_lines(tmp_path / "p.jsonl", {"dialogue_id": 1, "turn": 1, "prediction": "A cat.", "references": "cat"})
    program = "import sys, camvr.cli; camvr.cli.main(sys.argv[1:]); assert not {'torch', 'PIL'} & set(sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", program, "score", path, "--json"])
    assert json.loads(printed)["metrics"]["acc"]["all"] == {"value": 1, "low": None, "high": None, "n": 1}


def test_every_command_gives_its_help_without_torch():
    program = """
import contextlib, io, re, sys
from camvr.cli import main

def walk(*words):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        main([*words, "--help"])
    assert text.getvalue().startswith(" ".join(["usage: camvr", *words])) and "torch" not in sys.modules, words
    return 1 + sum(walk(*words, name) for name in re.findall(r"^    ([a-z-]+)(?:  |$)", text.getvalue(), re.M))

print(walk())
"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) > 30


def test_a_mistyped_flag_gets_a_hint_and_its_own_commands_help(camvr, tmp_path):
    result = camvr("data", "build", "mtif", "--out", tmp_path, "--val-dialogues", 2)
    assert_refused(result, "Did you mean '--val_dialogues'?", "`camvr data build mtif --help`")


def test_the_scripts_build_train_and_evaluate(camvr, tmp_path):
    def run(script, *words):
        return subprocess.check_output([sys.executable, ROOT / script, *map(str, words)], cwd=tmp_path)

    run("data_builders/mtif.py", "--out", "data", "--dialogues", 4, "--max_turns", 8)
    run("recipes/train.py", "--config", RECIPE, "--train_data", "data/train.jsonl", "--output_dir", "run", *BRIEF)
    scores = json.loads(run("eval/run.py", "--model", "run", "--data", "data/test.jsonl", "--out", "out", "--json"))
    checked = json.loads(camvr("data", "check", tmp_path / "data" / "test.jsonl", "--json").out)
    assert (checked["dialogues"], checked["turns"], checked["problems"]) == (
        1,
        scores["metrics"]["acc"]["all"]["n"],
        [],
    )
    assert (
        json.loads(camvr("score", tmp_path / "out" / "predictions.jsonl", "--json").out)["metrics"] == scores["metrics"]
    )


def test_the_demo_runs_every_stage_and_resumes(camvr, tmp_path):
    command = ("demo", "--quick", "--backbone", "tiny:llava", "--out", tmp_path)
    first = camvr(*command)
    assert first.code == 0 and "turns 4+" in first.out and "another dialogue's memory" in first.out
    assert "Focus map" in (tmp_path / "report.html").read_text()
    trained_at = (tmp_path / "model" / "camvr_config.json").stat().st_mtime_ns
    (tmp_path / "eval" / "swapped" / "metrics.json").unlink()
    again = camvr(*command)
    assert again.out == first.out and again.err.count("already done") == 6
    assert (tmp_path / "model" / "camvr_config.json").stat().st_mtime_ns == trained_at
    assert_refused(camvr(*command, "--seed", 1), "differs in seed")


def test_chat_carries_the_state_and_changes_the_image(camvr, checkpoint, pictures, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"Call it Tom.\n\n/image {pictures[1]}\nWho is Tom?\n/quit\nMore\n"))
    result = camvr("chat", "--model", checkpoint, "--image", pictures[0], "--max_new_tokens", 4)
    model = CamvrModel.from_pretrained(checkpoint)
    first = model.chat("Call it Tom.", pictures[0], max_new_tokens=4)
    assert result.out == f"{first.text}\n{model.chat('Who is Tom?', pictures[1], first.state, max_new_tokens=4).text}\n"


def test_chat_undoes_saves_and_loads(camvr, checkpoint, pictures, monkeypatch, tmp_path):
    def chat(*lines):
        monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(map(str, lines))))
        return camvr("chat", "--model", checkpoint, "--image", pictures[0], "--max_new_tokens", 4)

    saved = tmp_path / "my talk.safetensors"
    whole = chat("Call it Tom.", "Who is Tom?").out
    detour = ("Call it Ann.", "/undo", f"/image {pictures[1]}", "/undo", f"/save {saved}")
    first = chat(*detour, "Call it Tom.", f"/save '{saved}'").out.removeprefix(chat("Call it Ann.").out)
    assert first + chat("/new", f"/load {saved}", "Who is Tom?").out == whole
    assert_refused(chat(f"/save {saved}"), "already exists")
    assert_refused(chat(f"/load {pictures[0]}"), "not a whole safetensors file")
    assert_refused(chat(f"/load {saved}", "/undo", f"/save {saved}"), "already exists")
    assert_refused(chat("/image ~no-such-user/a.png"), "does not exist")
    assert_refused(chat("/undo"), "nothing more")
    assert_refused(chat("/sav x"), "no command /sav")


@pytest.mark.parametrize("version", [None, "v1", "v2"], ids=["new", "v1", "v2"])
def test_chat_answers_as_the_model_does_past_its_budget_and_from_a_stored_checkpoint(
    camvr, version, monkeypatch, tmp_path
):
    folder = FIXTURES / version / "checkpoint" if version else tmp_path
    if not version:
        make_model(recall_tokens=40).save_pretrained(folder)
    model, lines = CamvrModel.from_pretrained(folder, backbone=TINY), [f"My pet {n} is red." for n in range(5)]
    state, expected = model.show(system="Be brief."), ""
    for line in lines:
        reply = model.chat(line, state=state, max_new_tokens=4)
        state, expected = reply.state, f"{expected}{reply.text}\n"
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines)))
    flags = ("--backbone", TINY, "--system", "Be brief.", "--max_new_tokens", 4)
    assert camvr("chat", "--model", folder, *flags).out == expected


def test_a_plain_backbone_gets_the_memory_when_it_is_asked_for(camvr, mtif, monkeypatch, tmp_path):
    for flags in ([], ["--memory"]):
        monkeypatch.setattr("sys.stdin", io.StringIO(f"Hello\n/save {tmp_path / str(len(flags))}\n"))
        assert camvr("chat", "--model", "tiny:llava", "--max_new_tokens", 2, *flags).code == 0
    plain, remembering = (DialogueState.load(tmp_path / name) for name in "01")
    assert plain.memory is None and plain.history and remembering.memory.said and not remembering.history
    flags = ("--data", mtif / "val.jsonl", "--metrics", "evidence", "--context", "memory", "--recall_tokens", 90)
    scores = json.loads(camvr("eval", "--model", "tiny:llava", *flags, "--out", tmp_path / "out", "--json").out)
    assert scores["run"]["context"] == "memory" and 0 < scores["past_tokens"]["max"] <= 90
    make_model(use_memory=False).save_pretrained(tmp_path / "focus")
    assert_refused(camvr("chat", "--model", tmp_path / "focus", "--memory"), "trained without a memory")


def test_the_recipes_are_copied_to_a_new_folder_only(camvr, tmp_path):
    assert camvr("recipes", "--out", tmp_path / "mine").code == 0
    assert (tmp_path / "mine" / RECIPE.relative_to(ROOT / "recipes")).read_bytes() == RECIPE.read_bytes()
    assert_refused(camvr("recipes", "--out", tmp_path / "mine"), "is not empty")


def test_export_writes_a_folder_that_needs_no_other(camvr, dialogues, tmp_path):
    model = make_model(shutil.copytree(TINY, tmp_path / "backbone"), lora=True)
    model.save_pretrained(tmp_path / "checkpoint")
    command = ("export", "--model", tmp_path / "checkpoint", "--out", tmp_path / "out", "--dtype", "float32")
    assert json.loads(camvr(*command, "--json").out)["max_logit_difference"] < 1e-4
    assert_refused(camvr(*command), "is not empty")
    assert_refused(camvr("export", "--model", TINY, "--out", tmp_path / "other"), "not a camvr checkpoint")
    for name in ("backbone", "checkpoint"):
        shutil.rmtree(tmp_path / name)
    exported = CamvrModel.from_pretrained(tmp_path / "out", dtype="float32")
    assert_close(exported(dialogues).logits, model(dialogues).logits)


@pytest.fixture(params=["train", "eval"])
def run(request, camvr, checkpoint, tmp_path):
    """Either command, on one dialogue, into `out`."""

    def start(*flags, turn=None, model=None):
        data = write_lines(
            tmp_path / "d.jsonl", {"id": "d1", "turns": [{"question": "Hi", "answers": ["Hi"]} | (turn or {})]}
        )
        if request.param == "train":
            words = ("--config", RECIPE, "--train_data", data, "--output_dir", tmp_path / "out", *BRIEF)
            return camvr("train", *words, "--backbone", model or TINY, *flags)
        return camvr("eval", "--model", model or checkpoint, "--data", data, "--out", tmp_path / "out", *flags)

    return start


@pytest.mark.parametrize(
    ("mistake", "phrases"),
    [
        ({"turn": {"image": "absent.png"}}, ["d.jsonl:1, turn 1", "absent.png does not exist"]),
        ({"turn": {"image": "d.jsonl"}}, ["d.jsonl:1, turn 1", "not in a known picture format"]),
        ({"turn": {"question": None}}, ["d.jsonl:1", "'question' is missing"]),
        ({"turn": {"question": "red " * 1100}}, ["Turn 1 of dialogue 'd1'", "is 1,024"]),
        ({"model": "./absent"}, ["no such folder"]),
        ({"model": ROOT / "docs"}, ["config.json, so it is not a"]),
    ],
)
def test_bad_input_is_found_before_anything_is_written(run, tmp_path, mistake, phrases):
    assert_refused(run(**mistake), *phrases)
    assert not (tmp_path / "out").exists()


def test_data_with_no_answer_to_learn_from_is_refused_before_training(camvr, tmp_path):
    data = write_lines(tmp_path / "d.jsonl", {"id": "d1", "turns": [{"question": "Hi"}]})
    result = camvr("train", "--config", RECIPE, "--train_data", data, "--output_dir", tmp_path / "out", *BRIEF)
    assert_refused(result, "dialogue 'd1' has no 'answers'")
    assert not (tmp_path / "out").exists()


def test_an_unknown_flag_is_refused(run):
    assert_refused(run("--max_stepz", 3), "max_stepz")


@pytest.mark.parametrize("earlier", ["a finished run", "other files"])
def test_nothing_is_overwritten(run, tmp_path, earlier):
    if earlier == "other files":
        (tmp_path / "out").mkdir()
        (tmp_path / "out" / "notes.txt").write_text("mine")
    else:
        assert run().code == 0
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / "out").rglob("*")}
    assert_refused(run(), tmp_path / "out", "Choose another")
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "out").rglob("*")} == before


def test_a_model_that_cannot_be_downloaded_is_one_message(tmp_path):
    command = [sys.executable, "-m", "camvr", "demo", "--backbone", "nobody/nothing", "--out", tmp_path / "out"]
    result = subprocess.run(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}, capture_output=True, text=True)
    assert result.returncode == 2 and len(result.stderr.splitlines()) == 1 and not (tmp_path / "out").exists()
    assert "nobody/nothing: is not a folder, and cannot be downloaded" in result.stderr


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        (["--context", "memory", "--stock"], "needs a model with a memory"),
        (["--context", "window:-1"], "must be memory, swapped, none"),
        (["--metrics", "acc,ifs"], "Did you mean 'ifsr'"),
    ],
)
def test_bad_evaluation_settings(camvr, mtif, tmp_path, flags, phrase):
    assert_refused(camvr("eval", "--model", TINY, "--data", mtif / "val.jsonl", "--out", tmp_path, *flags), phrase)


def test_build_flags_override_the_stored_settings(camvr, mtif, tmp_path):
    command = ("data", "build", "mtif", "--config", mtif / "mtif.json", "--out", tmp_path)
    assert_refused(camvr(*command, "--dialogues", 8), "none for training")
    assert "2 train, 4 val, 4 test" in camvr(*command, "--dialogues", 10).out
    assert_refused(camvr(*command), "is not empty")


@pytest.mark.parametrize(
    ("rows", "phrase"),
    [
        ([{"id": "d", "turns": []}], "is a dialogue, not a prediction"),
        ([{"dialogue_id": "d", "turn": 1}], "'prediction' is required"),
        ([{"dialogue_id": "d", "turn": 1, "prediction": "a", "answer": "a"}], "Did you mean 'references'"),
        ([{"dialogue_id": "d", "turn": 1, "prediction": "a"}] * 2, "appears twice"),
    ],
)
def test_bad_predictions_are_named(camvr, tmp_path, rows, phrase):
    assert_refused(camvr("score", write_lines(tmp_path / "p.jsonl", *rows)), f"p.jsonl:{len(rows)}", phrase)
