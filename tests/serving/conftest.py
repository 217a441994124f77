import pytest

from camvr import ImageIndex, MaqiuModel, build_index, open_reasoner
from camvr.dialogue.standalone import StandaloneMemory
from camvr.serving.search import Searcher
from tests.helpers import make_model
from tests.retrieval.index_helpers import album, draw
from tests.retrieval.stand_in_server import StandInServer
from tests.serving.stand_in_engine import StandInEngine


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    draw(album(folder / "photos", 14) / "<img src=x onerror=alert(1)>.png", 99)
    build_index(folder / "photos", folder / "index", "tiny:siglip", dtype="float32")
    return ImageIndex.open(folder / "index")


@pytest.fixture
def stand_in():
    """It describes the target as "Target: " and the change."""
    with StandInServer() as server:
        yield server


@pytest.fixture
def searcher(index, stand_in, tmp_path):
    reasoner = open_reasoner("any", endpoint=stand_in.url, cache=tmp_path / "replies")
    return Searcher(index, MaqiuModel.for_index(index, dtype="float32"), reasoner)


@pytest.fixture
def engine(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with StandInEngine() as server:
        yield server


@pytest.fixture(scope="session")
def memory_folder(tmp_path_factory):
    make_model(recall_tokens=100, memory_slots=256, recall_pictures=1).save_pretrained(
        folder := tmp_path_factory.mktemp("memory")
    )
    return folder


@pytest.fixture
def memory(memory_folder):
    return StandaloneMemory(memory_folder)
