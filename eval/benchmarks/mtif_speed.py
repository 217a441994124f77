"""Times `build_mtif` without rendering, from the settings to the files on disk."""

import argparse
import tempfile
import time
from pathlib import Path

from camvr.data import MtifSettings, build_mtif

TARGET = 200  # dialogues a second, at the default lengths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dialogues", type=int, default=10_000)
    parser.add_argument("--max_turns", type=int, default=MtifSettings.max_turns)
    parser.add_argument("--workers", type=int, default=1)
    args = parser.parse_args()
    settings = MtifSettings(dialogues=args.dialogues, max_turns=args.max_turns, render=False)
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        summary = build_mtif(Path(folder) / "mtif", settings, workers=args.workers)
        seconds = time.perf_counter() - started
    turns = sum(split["turns"] for split in summary["splits"].values())
    print(
        f"{args.dialogues / seconds:,.0f} dialogues/s (target: {TARGET}), {turns / seconds:,.0f} turns/s, "
        f"{turns / args.dialogues:.1f} turns a dialogue, workers: {args.workers}"
    )


if __name__ == "__main__":
    main()
