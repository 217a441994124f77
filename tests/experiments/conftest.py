import shutil

import pytest

from camvr.experiments.smoke import write_stand_ins
from tests.helpers import ROOT


@pytest.fixture(autouse=True)
def at_root(monkeypatch):
    """Recipes name their DeepSpeed files from there."""
    monkeypatch.chdir(ROOT)


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    write_stand_ins(folder := tmp_path_factory.mktemp("stand-ins") / "data")
    return folder


@pytest.fixture
def data(stand_ins, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(stand_ins, tmp_path / "data")
