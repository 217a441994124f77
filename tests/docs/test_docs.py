import json
import os
import re
import subprocess
import sys

import pytest

from camvr.cli import _TAKE_OVERRIDES, _parser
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


@each_page
def test_links_and_paths_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings}, (target, anchor)
    for path in re.findall(
        r"`((?:modules|dialogue|backbones|retrieval|training|tests|recipes)/[\w/.-]+)`", page.read_text()
    ):
        assert (ROOT / path).exists() or (ROOT / "camvr" / path).exists(), path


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
