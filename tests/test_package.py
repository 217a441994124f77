"""An install, used from outside the clone. Its dependencies are this environment's."""

import json
import os
import re
import shutil
import subprocess
import sys

import openai
import pytest

from tests.helpers import ROOT, write_lines

pytestmark = pytest.mark.slow


def run(*words, **options):
    return subprocess.run(list(map(str, words)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def files(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if path.suffix != ".pyc"}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    ignore = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")
    folder = shutil.copytree(ROOT, tmp_path_factory.mktemp("package") / "source", ignore=ignore)
    for words in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test", "commit", "-m", "All"]):
        run("git", *words, cwd=folder)
    return folder


def install(what, site):
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, what)
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {"bin", "camvr"}
    assert files(site / "camvr") == files(ROOT / "camvr") | {"recipes" / path for path in files(ROOT / "recipes")}
    shipped = {path.name: path.stat().st_size for path in (site / "camvr" / "dialogue" / "shipped").iterdir()}
    assert {"camvr_config.json", "camvr_model.safetensors"} <= shipped.keys() and sum(shipped.values()) <= 8 * 10**6
    assert (site / "camvr" / "retrieval" / "maqiu" / "shipped" / "maqiu_model.safetensors").is_file()
    assert list(site.glob("*.dist-info/licenses/LICENSE"))


def test_an_install_from_git_holds_the_whole_package_and_nothing_else(source, tmp_path):
    install(f"git+{source.as_uri()}", tmp_path)


def test_a_wheel_gives_out_its_recipes_trains_evaluates_and_serves(source, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, source)
    install(next(tmp_path.glob("*.whl")), site := tmp_path / "site")
    command, outside = site / "bin" / "camvr", {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert str(site) in run(sys.executable, "-c", "import camvr; print(camvr)", **outside)
    run(command, "recipes", **outside)
    assert files(tmp_path / "recipes") == files(ROOT / "recipes")
    run(command, "train", "--config", "recipes/configs/smoke.yaml", "--output_dir", "model", **outside)
    data = write_lines(tmp_path / "d.jsonl", {"id": "d", "turns": [{"question": "Hi", "answers": ["Hi"]}]})
    scores = json.loads(run(command, "eval", "--model", "model", "--data", data, "--out", "out", "--json", **outside))
    assert scores["metrics"]["acc"]["all"]["n"] == 1
    serve = [command, "serve", "--model", "model", "--port", "0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True, **outside) as server:
        try:
            url = next(found[0] for line in server.stderr if (found := re.search(r"http://127\S+", line)))
            client = openai.OpenAI(base_url=f"{url}v1", api_key="unused")
            asked = {"model": "model", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 2}
            assert client.chat.completions.create(**asked).model == "model"
        finally:
            server.terminate()
