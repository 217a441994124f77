"""What a stopped training may go on with, and where it ends."""

import shutil
from dataclasses import replace

import pytest
from PIL import Image
from safetensors.torch import load_file

from camvr import InputError
from camvr.dialogue.checkpoint import CONFIG_FILE
from camvr.plumbing.checkpoints import RUN_FILE
from camvr.plumbing.files import read_json, write_json, write_json_lines
from camvr.training import train
from camvr.training.dry_run import dry_run
from tests.helpers import FIXTURES, assert_close


@pytest.fixture
def stopped(recipe, tmp_path):
    """Trains on `first/a.png` and validates on `first/b.png`, and is killed just before the model is saved."""
    (tmp_path / "first").mkdir()
    for name, color in (("a", "red"), ("b", "blue")):
        Image.new("RGB", (8, 8), color).save(tmp_path / "first" / f"{name}.png")
        turns = [{"image": f"{name}.png", "question": "What colour?", "answers": [color]}]
        write_json_lines(tmp_path / f"{name}.jsonl", ({"id": str(n), "turns": turns} for n in range(3)))
    shutil.copytree(tmp_path / "first", tmp_path / "copy")

    def start(**values):
        values |= {"train_data": str(tmp_path / "a.jsonl"), "val_data": str(tmp_path / "b.jsonl"), "max_steps": 2}
        values |= {"save_steps": 2, "lr_scheduler_type": "constant", "learning_rate": 0.01}
        train(recipe(**values, images=str(tmp_path / "first")))
        (tmp_path / "run" / CONFIG_FILE).unlink()
        return recipe(**values, images=str(tmp_path / "copy"))

    return start


def test_from_its_last_checkpoint_with_a_copy_of_its_pictures_it_takes_no_step(stopped, tmp_path):
    again, weights = stopped(), tmp_path / "run" / "camvr_model.safetensors"
    unbroken = load_file(shutil.copy(weights, tmp_path))
    train(again)
    assert_close(load_file(weights), unbroken, 0)
    assert read_json(tmp_path / "run" / "trainer_state.json")["global_step"] == 2


def test_other_pictures_are_refused(stopped, tmp_path):
    again = stopped()
    Image.new("RGB", (8, 8), "green").save(tmp_path / "copy" / "a.png")
    for start in (train, lambda recipe: dry_run(recipe, 1)):
        with pytest.raises(InputError, match="started with other pictures"):
            start(again)
    named = again.trainer | {"resume_from_checkpoint": str(tmp_path / "run" / "checkpoint-2")}
    with pytest.raises(InputError, match="was trained on other data or pictures"):
        train(replace(again, output_dir=str(tmp_path / "elsewhere"), trainer=named))


def test_validation_that_picks_the_weights_must_stay_and_an_older_run_resumes(stopped, tmp_path, caplog):
    again = stopped(load_best_model_at_end=True, eval_strategy="steps", eval_steps=2)
    Image.new("RGB", (8, 8), "green").save(tmp_path / "copy" / "b.png")
    with pytest.raises(InputError, match="differs in validation_digest"):
        train(again)
    record = read_json(tmp_path / "run" / RUN_FILE)
    del record["pictures_digest"], record["validation_digest"]
    write_json(tmp_path / "run" / RUN_FILE, record)
    train(again)
    assert "no record of its pictures" in caplog.text and (tmp_path / "run" / CONFIG_FILE).is_file()


def test_a_run_of_0_1_0_is_told_that_it_cannot_go_on(stopped, tmp_path):
    again, last = stopped(), tmp_path / "run" / "checkpoint-2"
    shutil.copytree(FIXTURES / "v2" / "checkpoint", last, dirs_exist_ok=True)
    record = read_json(tmp_path / "run" / RUN_FILE)
    write_json(tmp_path / "run" / RUN_FILE, record | {"write": "spans", "memory_warmup_steps": 100})
    for start in (train, lambda recipe: dry_run(recipe, 1)):
        with pytest.raises(InputError, match=r"checkpoint-2: is from a run of camvr 0\.1\.0"):
            start(again)
