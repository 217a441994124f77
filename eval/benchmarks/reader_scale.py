"""Time and peak memory of `camvr data check`, at a usual size and at ten times that, for each container."""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from PIL import Image

TURNS = 5
DIALOGUES_PER_IMAGE = 10


def rows(count: int) -> Iterator[dict[str, Any]]:
    for index in range(count):
        for turn in range(1, TURNS + 1):
            question, answer = f"What is object {turn} of scene {index} doing?", f"It lies beside number {index}."
            image = f"images/{index // DIALOGUES_PER_IMAGE}.png"
            yield {"id": index, "turn": turn, "image": image, "question": question, "answer": answer}


def conversations(count: int) -> Iterator[dict[str, Any]]:
    every = rows(count)
    while own := list(islice(every, TURNS)):
        said = [(role, row[key]) for row in own for role, key in (("human", "question"), ("gpt", "answer"))]
        messages = [{"from": role, "value": text} for role, text in said]
        yield {"id": own[0]["id"], "image": own[0]["image"], "conversations": messages}


def write_json(path: Path, count: int) -> None:
    with path.open("w") as file:
        file.writelines(("," if row["id"] else "[") + json.dumps(row, indent=1) for row in conversations(count))
        file.write("]")


def write_json_lines(path: Path, count: int) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in conversations(count))


def write_table(path: Path, count: int) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(next(rows(1))))
        writer.writeheader()
        writer.writerows(rows(count))


def write_parquet(path: Path, count: int) -> None:
    """In another process, since a child's peak memory is never reported below its parent's."""
    write_json_lines(lines := path.with_suffix(".source"), count)
    program = (
        "import sys, pyarrow.json as j, pyarrow.parquet as p; p.write_table(j.read_json(sys.argv[1]), sys.argv[2])"
    )
    subprocess.run([sys.executable, "-c", program, lines, path], check=True)


WRITERS: dict[str, Callable[[Path, int], None]] = {
    "json": write_json,
    "jsonl": write_json_lines,
    "csv": write_table,
    "parquet": write_parquet,
}


def check(path: Path, count: int) -> str:
    command, started = [sys.executable, "-m", "camvr", "data", "check", str(path), "--json"], time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        found = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    if found["problems"] or found["turns"] != TURNS * count:
        sys.exit(f"{path.name} was misread: {found['problems'][:1]}")
    return f"{time.monotonic() - started:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialogues", type=int, default=20_000, help="the usual size (default: %(default)s)")
    sizes = [usual := parser.parse_args().dialogues, 10 * usual]
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).joinpath("images").mkdir()
        for index in range(sizes[-1] // DIALOGUES_PER_IMAGE + 1):
            Image.new("RGB", (64, 64), index).save(folder / "images" / f"{index}.png")
        print("container", *(f"{size:,} dialogues" for size in sizes), sep=" | ")
        for suffix, write in WRITERS.items():
            cells = []
            for size in sizes:
                write(folder / f"d.{suffix}", size)
                cells.append(check(folder / f"d.{suffix}", size))
            print(suffix, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
