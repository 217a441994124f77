import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT


@pytest.mark.slow
def test_an_install_holds_the_whole_package_and_nothing_else(tmp_path):
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "runs", "__pycache__"))
    site = tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, source], check=True
    )

    def files(root):
        return {path.relative_to(root) for path in (root / "camvr").rglob("*.*") if path.suffix != ".pyc"}

    assert files(site) == files(source)
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"bin", "camvr"}
    assert b"demo" in subprocess.check_output([sys.executable, "-m", "camvr", "--help"], cwd=site)
