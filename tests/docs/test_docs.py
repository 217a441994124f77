import json
import os
import re
import subprocess
import sys

import pytest

from camvr.cli import _TAKE_OVERRIDES, _parser
from camvr.data.formats import dialogues
from camvr.data.mtif import settings
from camvr.dialogue import checkpoint, state
from camvr.retrieval.index import store
from camvr.retrieval.maqiu import checkpoint as head
from tests.docs.blocks import MARK, PAGES, blocks, commands, name_of
from tests.helpers import ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


@each_page
def test_what_is_not_run_says_why_and_is_well_formed(page):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for language, run, marked in blocks(page):
        assert not marked or marked.startswith((f"{MARK}a GPU", f"{MARK}a download"))
        if language == "python":
            compile(run + marked, page.name, "exec")
            continue
        subprocess.run(["bash", "-n"], input=run + marked, text=True, check=True)
        for program, *words in commands(run + marked):
            assert program != "make" or words[0] in targets
            if program == "camvr" and "$@" not in words:
                assert not _parser().parse_known_args(words)[1] or words[0] in (*_TAKE_OVERRIDES, "search")
        # What the follower passes over, CI runs itself.
        for program, *words in commands(run):
            assert program != "pytest" or (ROOT / words[-1]).is_file()
            assert program != "make" or f"make {words[0]}\n" in (ROOT / ".ci" / "run").read_text()


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=name_of)
def test_links_and_paths_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings}, (target, anchor)
    rooms = "modules|dialogue|decoding|encoders|backbones|metrics|retrieval|training|cli|tests|recipes|eval"
    for path in re.findall(rf"`((?:{rooms})/[\w/.-]+)`", page.read_text()):
        assert (ROOT / path).exists() or (ROOT / "camvr" / path).exists(), path


def test_the_code_names_only_pages_that_exist():
    files = [path for room in ("camvr", "eval", "recipes") for path in (ROOT / room).rglob("*.*")]
    texts = [path.read_text() for path in files if path.suffix in (".py", ".yaml", ".md")]
    named = {name for text in texts for name in re.findall(r"docs/[\w-]+\.md", text)}
    assert named and all((ROOT / name).is_file() for name in named), named


def test_the_versions_are_the_codes():
    rows = re.findall(r"^\| (.+) \| (\d) \|$", (ROOT / "docs" / "formats.md").read_text(), re.MULTILINE)
    versions = {
        "dialogue's state": state.FORMAT_VERSION,
        "model's checkpoint": checkpoint.FORMAT.version,
        "Dialogues": dialogues.FORMAT_VERSION,
        "MTIF": settings.FORMAT_VERSION,
        "index": store.FORMAT_VERSION,
        "search head": head.FORMAT.version,
    }
    assert {name: int(version) for name in versions for row, version in rows if name in row} == versions


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    home = tmp_path_factory.mktemp("docs")
    own = {
        "HOME": home,
        "HF_HUB_CACHE": home / "hub",
        "HF_HUB_OFFLINE": 1,
        "CAMVR_CACHE": home / "cache",
        "PYTHONPATH": ROOT,
    }
    subprocess.run(
        [sys.executable, "-m", "tests.docs.follow"], env=os.environ | {key: str(own[key]) for key in own}, check=True
    )
    return json.loads((home / "faults.json").read_text())


@pytest.mark.slow
@each_page
def test_all_else_runs(page, faults):
    assert faults[name_of(page)] is None
