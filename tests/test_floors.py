"""The main paths, with each dependency at the oldest version that pyproject.toml allows.

The exception is torch, which is this environment's: another build is several GB.
"""

import os
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distributions, version
from pathlib import Path

import openai
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.helpers import ROOT

pytestmark = pytest.mark.slow

OWN_EXTRAS = {"bench", "dev"}  # for work on camvr
TEST_TOOLS = ["pytest", "tensorboard", "tiktoken"]
# By file, phrases of the names of the tests to run.
MAIN_PATHS = {
    "backbones/test_contract.py": ["generates_as_stock", "logits_of_a_chat", "an_export", "untrained_modules_on_an"],
    "backbones/test_prompting.py": ["familys_own_ids"],
    "cli/test_commands.py": ["build_train_and_evaluate", "chat_carries_the_state"],
    "data/test_readers.py": ["trip_through_datasets", "pictures_stored_by_datasets"],
    "dialogue/test_checkpoint.py": ["peft_itself_loads", "hub_id_loads"],
    "evaluation/test_controls.py": ["finds_a_stated_word", "one_sentence_of_a_long_turn", "llava_runs_as_stock"],
    "evaluation/test_retrieval.py": ["passages_hold_all"],
    "metrics/test_official.py": ["an_evaluate_metric"],
    "metrics/test_spice.py": ["short_answers"],
    "metrics/test_spice_fetch.py": ["unpacks_both_packages"],
    "plumbing/test_parallel.py": ["keep_the_order"],
    "plumbing/test_yaml_file.py": ["what_people_mean", "a_repeated_key"],
    "retrieval/test_index_search.py": ["additions_and_rows"],
    "retrieval/test_reasoning_endpoint.py": ["one_request_holds", "a_wrong_setting", "a_time_out"],
    "retrieval/test_search_command.py": ["wanted_less_what_is_denied"],
    "data/test_everyday_build.py": ["default_photos"],
    "training/test_training.py": ["qlora_trains", "a_run_goes_on", "gradient_checkpointing"],
}
# The paper's recipe under ZeRO-3 on two ranks, and then chat, export and evaluation.
FLAGSHIP = (
    "tests/training/test_llava_recipes.py"
    "::test_a_recipe_trains_a_model_that_chats_exports_and_is_scored[llava_1_5_13b-deepspeed]"
)


def floors():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for name, own in project["optional-dependencies"].items() if name not in OWN_EXTRAS for line in own]
    oldest = {}
    for need in map(Requirement, project["dependencies"] + extras):
        bounds = [bound.version for bound in need.specifier if bound.operator == ">="]
        assert len(bounds) == 1, f"{need} must have one floor"
        oldest[canonicalize_name(need.name)] = bounds[0]
    return oldest | {"torch": version("torch")}


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), cwd=ROOT, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]
    return done.stdout


def lend_torch(folder):
    """Links to torch and its CUDA libraries. Outside the new environment, so that pip writes nothing through them."""
    for package in distributions():
        if re.match(r"(torch|triton)$|nvidia-|cuda-", canonicalize_name(package.name)):
            for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
                if not (folder / top).exists():
                    (folder / top).symlink_to(package.locate_file(top))
    return folder


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    venv.create(folder := tmp_path_factory.mktemp("floors"), symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (site / "lent.pth").write_text(f"{ROOT}\n{lend_torch(tmp_path_factory.mktemp('torch'))}\n")
    pins = [f"{name}=={floor}" for name, floor in floors().items()]
    python = folder / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile", *pins, *TEST_TOOLS)
    return python


@pytest.fixture
def environment(python, tmp_path):
    """DeepSpeed's builds stay apart from those of its newer version."""
    own = {"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}", "TORCH_EXTENSIONS_DIR": str(tmp_path / "built")}
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | own | {"OMP_NUM_THREADS": "1"}


def test_the_environment_is_at_the_floors(python, environment):
    script = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    found = run(python, "-c", script, *floors(), env=environment).split()
    assert dict(zip(floors(), map(Version, found), strict=True)) == {n: Version(v) for n, v in floors().items()}


def test_the_main_paths(python, environment, tmp_path):
    chosen = [FLAGSHIP]
    for file, phrases in MAIN_PATHS.items():
        for phrase in phrases:
            names = re.findall(rf"^def (test_\w*{phrase}\w*)", (ROOT / "tests" / file).read_text(), re.MULTILINE)
            assert names, f"{file} has no test named *{phrase}*"
            chosen += [f"tests/{file}::{name}" for name in names]
    options = ["-q", "--tb=short", "--disable-warnings", "-p", "no:cacheprovider", "--basetemp", tmp_path / "runs"]
    assert " passed" in run(python, "-m", "pytest", *options, *chosen, env=environment)


def test_serving(python, environment, checkpoint):
    serve = [python, "-m", "camvr", "serve", "--model", checkpoint, "--port", "0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            url = next((found[0] for line in server.stderr if (found := re.search(r"http://127\S+", line))), None)
            assert url, "the server did not start"
            http = openai.DefaultHttpxClient(trust_env=False, timeout=120)
            create = openai.OpenAI(base_url=f"{url}v1", api_key="unused", http_client=http).chat.completions.create
            asked = {"model": "any", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 5}
            answer = create(**asked).choices[0].message.content
            assert answer
            assert "".join(piece.choices[0].delta.content or "" for piece in create(**asked, stream=True)) == answer
            with pytest.raises(openai.BadRequestError, match="messages"):
                create(**asked | {"messages": []})
            assert "<title>" in http.get(url).text
        finally:
            server.terminate()
