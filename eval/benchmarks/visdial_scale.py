"""Times `camvr data build visdial` on a generated file with the size and shape of VisDial's train split."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tqdm import trange

TRAIN_DIALOGUES = 123_287
ROUNDS, OPTIONS = 10, 100
QUESTIONS_PER_DIALOGUE, ANSWERS_PER_DIALOGUE = 3.1, 2.8  # pools this large give most indices six digits


def _pool(rng: np.random.Generator, size: float, words: int) -> list[str]:
    # A curly quote, left unescaped, as the costliest way in which real text may be saved.
    vocabulary = np.array(["no", "yes", "a", "it", "is", "the", "see", "man", "white", "there", "don\u2019t", "people"])
    return [" ".join(row) for row in rng.choice(vocabulary, (max(OPTIONS, int(size)), words)).tolist()]


def generate(annotations: Path, images: Path, dialogues: int) -> None:
    """The annotations, and an empty file for each picture: two in three in train2014, the rest in val2014."""
    rng = np.random.default_rng(0)
    questions = _pool(rng, dialogues * QUESTIONS_PER_DIALOGUE, words=7)
    answers = _pool(rng, dialogues * ANSWERS_PER_DIALOGUE, words=4)
    for folder in ("train2014", "val2014"):
        (images / folder).mkdir(parents=True)
    with annotations.open("w", encoding="utf-8") as file:
        pools = json.dumps({"questions": questions, "answers": answers}, ensure_ascii=False)
        file.write(f'{{"version": "1.0", "data": {pools[:-1]}, "dialogs": [')
        for image_id in trange(dialogues, desc="Generating", unit="dialogue", delay=2):
            folder = "train2014" if image_id % 3 else "val2014"
            (images / folder / f"COCO_{folder}_{image_id:012d}.jpg").touch()
            rounds = [
                {"question": question, "answer": options[right], "answer_options": options, "gt_index": right}
                for question, right, options in zip(
                    rng.integers(len(questions), size=ROUNDS).tolist(),
                    rng.integers(OPTIONS, size=ROUNDS).tolist(),
                    rng.integers(len(answers), size=(ROUNDS, OPTIONS)).tolist(),
                    strict=True,
                )
            ]
            dialog = {"image_id": image_id, "caption": "a man and a dog sit on a bench in a park", "dialog": rounds}
            file.write((", " if image_id else "") + json.dumps(dialog))
        file.write(']}, "split": "train"}')


def measure(annotations: Path, images: Path, out: Path, flag: str) -> dict[str, float]:
    """One build in a process of its own, so that the peak memory is that build's."""
    command = [sys.executable, "-m", "camvr", "data", "build", "visdial", flag]
    command += ["--annotations", str(annotations), "--images", str(images), "--out", str(out)]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=sys.stderr) as process:
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    if status:
        sys.exit(f"The build with {flag} failed.")
    written = out.stat().st_size
    out.unlink()
    return {
        "wall_seconds": round(wall, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_rss_gb": round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, 2),
        "output_gb": round(written / 1e9, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialogues", type=int, default=TRAIN_DIALOGUES, help="(default: as many as train has)")
    parser.add_argument("--scratch", help="a folder with 5 GB free (default: the system's temporary folder)")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        annotations, images, out = (Path(scratch, name) for name in ("train.json", "images", "train.jsonl"))
        generate(annotations, images, args.dialogues)
        sizes = {"dialogues": args.dialogues, "input_gb": round(annotations.stat().st_size / 1e9, 2)}
        builds = {name: measure(annotations, images, out, f"--{name}") for name in ("no-candidates", "candidates")}
    print(json.dumps(sizes | builds, indent=2))


if __name__ == "__main__":
    main()
