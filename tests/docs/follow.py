"""Follows the docs, page by page, and writes what failed to a JSON file.

The Hub's cache holds tiny models under the real names, and recipes and data are cut to a few steps and rows.
"""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import traceback
from contextlib import ExitStack, chdir
from pathlib import Path

import yaml

from camvr import build_index
from camvr.backbones import tiny
from camvr.cli import main
from camvr.demo import DemoSettings, run_demo
from camvr.encoders import DEFAULT_SENTENCE_ENCODER
from camvr.encoders import tiny as tiny_encoders
from eval.benchmarks.full_size import full_size_folder
from tests.docs.blocks import PAGES, blocks, commands, name_of
from tests.helpers import ROOT, SMOLVLM, TINY
from tests.reports.made_up import answered, evaluation
from tests.retrieval.index_helpers import album, draw

SMALLER = {
    "camvr data build scenes": "--train 70 --val 12 --test 12",
    "camvr data build edits": "--queries 3",
    "camvr data build mtif": "--dialogues 60 --val_dialogues 20 --test_dialogues 2",
    "camvr eval-composed": "--reply_tokens 2",
    "camvr eval ": "--max_new_tokens 2",
    "camvr ratings sample": "--dialogues 2",
}
FEWER = {"max_steps": 2, "eval_steps": 2}


def fill_hub_cache(folder):
    models = {
        SMOLVLM: TINY,
        "HuggingFaceTB/SmolVLM-500M-Instruct": tiny.folder("tiny:llava"),  # the prompt needs its longer context
        "google/siglip-base-patch16-224": tiny_encoders.folder("tiny:siglip"),
        DEFAULT_SENTENCE_ENCODER: tiny.folder("tiny:sentences"),
        "llava-hf/llava-1.5-13b-hf": full_size_folder("llava-hf/llava-1.5-13b-hf", folder / "13b"),
    }
    for name, files in models.items():
        repository = folder / f"models--{name.replace('/', '--')}"
        shutil.copytree(files, repository / "snapshots" / ("a" * 40))
        (repository / "refs").mkdir()
        (repository / "refs" / "main").write_text("a" * 40)


def furnish():
    """The files that the docs take for granted, in the working directory."""
    shutil.copytree(ROOT / "recipes", "recipes", ignore=shutil.ignore_patterns("smolvlm-256m"))
    for path in Path("recipes").glob("[cs][oe]*/*.yaml"):
        recipe = yaml.safe_load(path.read_text())
        path.write_text(yaml.safe_dump(recipe | {key: FEWER[key] for key in FEWER if recipe.get(key)}))
    run_demo(Path("runs/demo"), DemoSettings(train_dialogues=2, train_scenes=1, test_dialogues=2, steps=1))
    shutil.copytree("runs/demo/model", "recipes/adapters/smolvlm-256m")
    shutil.copytree("runs/demo/data", ".", dirs_exist_ok=True)
    for name in ("photo.jpg", "scene.png", "street.jpg"):
        draw(Path(name), 0)
    (table,) = re.findall(r"```csv\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)
    for name in ("chats.csv", "held.csv"):
        Path(name).write_text(table)
    build_index(album(Path("photos"), 6), "photos.index")
    build_index(album(Path.home() / "Pictures", 6), "pictures.index")
    said = [{"from": "human", "value": "<image>\nWhat is it?"}, {"from": "gpt", "value": "Noise."}]
    Path("mine.json").write_text(json.dumps([{"id": "a", "image": "000.png", "conversations": said}]))
    for name, marks in (("llava", "10"), ("camvr", "11")):
        evaluation(Path("runs", name), answered(marks, marks, image=["photo.jpg"]))
    shutil.copy("runs/camvr/predictions.jsonl", ".")


def rate(key):
    """As if a rater had sent a file back."""
    study = json.loads(Path(key).read_text())
    rating = {"dialogue": 1, "turn": 1, "system": "A", "correctness": 3}
    Path("returned").mkdir()
    Path("returned/a.json").write_text(
        json.dumps({"format_version": 1, "study": study["study"], "rater": "a", "ratings": [rating]})
    )


def run_command(words, stack, names):
    line = " ".join(words)
    words += next((flags.split() for start, flags in SMALLER.items() if line.startswith(start)), [])
    if line.startswith("camvr ratings merge"):
        rate(words[-1])
    if any(set(word) & set("{*~") for word in words):
        words = subprocess.check_output(
            ["bash", "-c", f"printf '%s\\n' {' '.join(map(quoted, words))}"], text=True
        ).splitlines()
    sys.stdin = io.StringIO("a red thing\n")
    if words[:2] == ["camvr", "serve"]:
        names["port"] = start_server(words, stack)
    elif words[0] == "camvr":
        assert main(words[1:]) == 0
    else:
        assert words[:2] == ["python", "-m"], "mark it, or teach this file to run it"
        subprocess.run([sys.executable, *words[1:]], check=True)


def quoted(word):
    return f"'{word}'" if " " in word else word


def start_server(words, stack):
    command = [sys.executable, "-m", *words, "--port", "0"]
    server = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
    stack.callback(server.terminate)
    return next(found[1] for line in server.stderr if (found := re.search(r"http://127.0.0.1:(\d+)", line)))


def follow(page):
    names = {"port": "8000"}
    with ExitStack() as stack:
        for block in blocks(page):
            if block.language == "python":
                exec(block.run.replace(":8000", f":{names['port']}"), names)
                continue
            for words in commands(block.run):
                if words[0] not in ("make", "pytest"):  # see test_docs.py
                    run_command(words, stack, names)


if __name__ == "__main__":
    home, faults = Path.home(), {}
    fill_hub_cache(Path(os.environ["HF_HUB_CACHE"]))
    (home / "start").mkdir()
    with chdir(home / "start"):
        furnish()
    for number, page in enumerate(PAGES):
        if not sys.argv[1:] or page.name in sys.argv[1:]:
            with chdir(shutil.copytree(home / "start", home / str(number))):
                try:
                    faults[name_of(page)] = follow(page)
                except (Exception, SystemExit):
                    faults[name_of(page)] = traceback.format_exc()
    (home / "faults.json").write_text(json.dumps(faults))
