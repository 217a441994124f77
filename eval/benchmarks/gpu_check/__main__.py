"""Tries training, chat and serving on a GPU at the 7B and 13B shapes, with random weights.

It downloads only the memory's two encoders. Without a GPU, it takes the same steps at a tiny shape, and needs neither.
"""

import argparse
import platform
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import torch

from camvr import InputError, __version__
from camvr.cli.options import positive
from camvr.plumbing.files import require_new_file, scratch_folder
from eval.benchmarks.gpu_check.parts import PARTS, PREPARE, launch_of
from eval.benchmarks.gpu_check.runner import run_parts
from eval.benchmarks.gpu_check.setting import Setting

_PACKAGES = ("torch", "transformers", "accelerate", "peft", "deepspeed", "bitsandbytes", "flash_attn")
_ON_GPU = "This ran on a GPU, with random weights at the 7B and 13B shapes."
_ON_CPU = "This ran WITHOUT A GPU, at a tiny shape: torch found none. It shows nothing about CUDA, speed or memory."


def _parse(words: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
    out = Path("runs", time.strftime("gpu-check-%Y%m%d-%H%M%S.json"))
    parser.add_argument("--out", type=Path, default=out, help="a new JSON file (default: runs/gpu-check-TIME.json)")
    parser.add_argument("--deadline", type=positive, default=560, help="in seconds, for all (default: %(default)s)")
    args = parser.parse_args(words)
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}. Choose among {', '.join(PARTS)}.")
    try:
        require_new_file(args.out)
    except InputError as error:
        parser.error(str(error))
    return args


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "camvr": __version__}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def main(words: Sequence[str] | None = None) -> int:
    args = _parse(words)
    cards = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
    setting, note = Setting(len(cards), scratch_folder()), _ON_GPU if cards else _ON_CPU
    heading = {
        "note": note,
        "gpus": [{"name": card.name, "GB": round(card.total_memory / 2**30)} for card in cards],
        "shapes": setting.shapes,
        "versions": _versions(),
    }
    gigabytes = min((card.total_memory / 2**30 for card in cards), default=0)
    names = [name for name in PARTS if name in (PREPARE, *(args.parts or PARTS))]
    print(f"Running on {cards[0].name}." if cards else "Running without a GPU, at a tiny shape.", flush=True)
    is_well = run_parts([launch_of(name, setting, gigabytes) for name in names], heading, args.out, args.deadline)
    print(note)
    return int(not is_well)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the running part is ended too
    sys.exit(main())
