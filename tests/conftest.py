import io
import os
import shutil
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from camvr.cli import main
from camvr.data import Dialogue, MtifSettings, Turn, build_mtif
from camvr.metrics.spice.sources import resource_folder
from tests.helpers import make_model, shared_data

FETCHED = resource_folder()  # before any test moves the cache
_QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """Three noise pictures of different shapes."""
    folder, rng = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    paths = [folder / f"{index}.png" for index in range(3)]
    for path, shape in zip(paths, [(6, 8, 3), (9, 5, 3), (7, 7, 3)], strict=True):
        Image.fromarray(rng.integers(256, size=shape, dtype=np.uint8)).save(path)
    return paths


@pytest.fixture(scope="session")
def dialogues(pictures):
    """Of unequal lengths, with images that come first, come late, change, come in a pair, or never come."""
    return [
        Dialogue(
            "changes",
            [
                Turn("Call the red object Tom.", ["OK."], [pictures[0]]),
                Turn("My pet is a very small dog.", ["OK, a dog."]),
                Turn("What shape is Tom?", ["circle"], [pictures[1]], depends_on=[1]),
                Turn("And now?", ["a square"]),
            ],
        ),
        Dialogue("late", [Turn("Hello", ["Hi"]), Turn("Which is red?", ["the first"], pictures[1:])], caption="Two."),
        Dialogue("text", [Turn("My lunch is soup.", ["OK."]), Turn("What is my lunch?", ["soup"], depends_on=[1])]),
    ]


@pytest.fixture(scope="session")
def mtif(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mtif") / "data"
    build_mtif(folder, MtifSettings(dialogues=208, val_dialogues=4, test_dialogues=4, train_scenes=4, suite="basic"))
    return folder


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    make_model(lora=True).save_pretrained(folder)
    return folder


@pytest.fixture
def camvr():
    """Runs the command in this process."""

    def run(*words):
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            try:
                code = main([str(word) for word in words])
            except SystemExit as exit_:
                code = exit_.code
        return SimpleNamespace(code=code, out=out.getvalue(), err=err.getvalue())

    return run


@pytest.fixture(scope="session")
def coco():
    return shared_data("coco")


@pytest.fixture(scope="session")
def qwen_vl_files():
    return shared_data("qwen_vl")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch, request):
    """Only slow tests see what `camvr fetch` has downloaded."""
    is_slow = request.node.get_closest_marker("slow")
    monkeypatch.setenv("CAMVR_CACHE", str(tmp_path_factory.getbasetemp() / ("slow-cache" if is_slow else "cache")))
    if is_slow and not resource_folder().is_symlink():
        resource_folder().parent.mkdir(exist_ok=True)
        resource_folder().symlink_to(FETCHED)


@pytest.fixture
def browser():
    absent = pytest.fail if os.environ.get("CI") else pytest.skip
    if not (program := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        absent("no Chromium is on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in _QUIET)]
        yield driver.chromium.launch(executable_path=program, args=flags).new_context()
