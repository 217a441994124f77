import pytest

from camvr.data import write_dialogues
from camvr.training import Recipe, train
from tests.helpers import SMALL, TINY


@pytest.fixture
def recipe(dialogues, tmp_path):
    write_dialogues(tmp_path / "train.jsonl", dialogues)
    base = {"backbone": str(TINY), "train_data": str(tmp_path / "train.jsonl"), "dtype": "float32", "use_cpu": True}
    base |= SMALL | {"lora_rank": 2, "max_steps": 4, "per_device_train_batch_size": 1}

    def make(name="run", **values):
        return Recipe.from_values(base | {"output_dir": str(tmp_path / name)} | values, "test")

    return make


@pytest.fixture
def untrained(recipe):
    """The model that a run with these settings starts from."""
    still = {"learning_rate": 0, "module_learning_rate": 0, "pretrained_learning_rate": 0, "max_steps": 1}
    return lambda **values: train(recipe("untrained", **values | still))
