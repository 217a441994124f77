"""Whole processes: CIDEr beside pycocoevalcap, and how soon a command answers."""

import json
import math
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random

from camvr import InputError
from camvr.data import Prediction, write_predictions
from camvr.plumbing.files import scratch_folder
from eval.benchmarks.speed.timing import Figure, race

_OFFICIAL = """
import json, sys
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer
rows = list(map(json.loads, open(sys.argv[1])))
split = lambda texts: PTBTokenizer().tokenize({i: [{"caption": t} for t in texts(row)] for i, row in enumerate(rows)})
print(Cider().compute_score(split(lambda row: row["references"]), split(lambda row: [row["prediction"]]))[0])
"""


def _real_answers(folder: Path) -> list[tuple[str, str]]:
    """BLIP-2's answers to VisDial's questions, and people's."""
    files = (json.loads((folder / name).read_bytes()) for name in ("Human_BLIP2.json", "VisDial_v1.0_queries_val.json"))
    # The two files have a dialogue's questions in different orders.
    rounds = ([text.rpartition("?") for one in file for text in sorted(one["dialog"][1:])] for file in files)
    return [(ours[2].strip(), theirs[2].strip()) for ours, theirs in zip(*rounds, strict=True)]


def _made_answers() -> list[tuple[str, str]]:
    rng, ranks = Random(0), range(1, 5001)
    words = ["".join(rng.choices("abcdefghilmnoprstu", k=rng.randint(2, 7))) for _ in ranks]
    drawn = iter(rng.choices(words, [1 / rank for rank in ranks], k=10**6))
    texts = (" ".join(next(drawn) for _ in range(1 + int(rng.expovariate(0.4)))) for _ in range(2 * 20_640))
    return list(zip(texts, texts, strict=True))


def _output(*words: object) -> str:
    return subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, check=True).stdout


def measure(repeats: int, chatir: Path | None) -> Iterator[Figure]:
    if not shutil.which("java"):
        raise InputError("pycocoevalcap needs Java. Install it, or leave out the part `commands`.")
    answers = _real_answers(chatir) if chatir else _made_answers()
    rows = [
        Prediction(
            dialogue_id=str(index // 10), turn=index % 10 + 1, question="?", prediction=ours, references=[theirs]
        )
        for index, (ours, theirs) in enumerate(answers)
    ]
    write_predictions(large := scratch_folder() / "large.jsonl", rows)
    write_predictions(small := scratch_folder() / "small.jsonl", rows[:100])
    score = ("-m", "camvr", "score", "--metrics", "cider")
    ours = json.loads(_output(*score, large, "--json"))["metrics"]["cider"]["all"]["value"]
    if not math.isclose(ours, theirs := float(_output("-c", _OFFICIAL, large).split()[-1]), abs_tol=1e-6):
        raise AssertionError(f"camvr's CIDEr is {ours}, and pycocoevalcap's {theirs}.")
    laps = race(
        {
            "ours": lambda _: _output(*score, large),
            "theirs": lambda _: _output("-c", _OFFICIAL, large),
            "camvr --help": lambda _: _output("-m", "camvr", "--help"),
            "camvr score on 100 answers": lambda _: _output(*score, small),
            "python": lambda _: _output("-c", "import numpy"),
        },
        repeats,
        "Commands",
    )
    yield Figure(f"CIDEr on {len(rows):,} answers", "pycocoevalcap", laps["ours"].whole, laps["theirs"].whole)
    for name in ("camvr --help", "camvr score on 100 answers"):
        yield Figure(name, "importing numpy", laps[name].whole, laps["python"].whole)
