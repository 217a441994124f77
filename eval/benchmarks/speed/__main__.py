"""Prints camvr's costs beside its peers', as a Markdown table. Run it on a machine that is otherwise idle.

python -m eval.benchmarks.speed turns writing counts training --dtype float32
python -m eval.benchmarks.speed turns training evaluation --device cuda --shape llava-hf/llava-1.5-13b-hf
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch

from camvr import InputError
from camvr.cli.options import positive
from camvr.experiments.cost import describe_machine
from eval.benchmarks.full_size import MODELS
from eval.benchmarks.memory.running import run_script
from eval.benchmarks.speed import commands, counts, evaluation, search, training, turns, writing
from eval.benchmarks.speed.subject import SMOLVLM, Subject
from eval.benchmarks.speed.timing import Figure

PARTS = ("turns", "writing", "counts", "training", "evaluation", "commands", "search")


def _parse(words: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
    parser.add_argument("--model", default=SMOLVLM, help="a backbone, or a checkpoint's folder (default: %(default)s)")
    shapes = [name for name in MODELS if "llava" in name]
    parser.add_argument(
        "--shape", choices=shapes, help="instead, this model with random weights; only the encoders are real"
    )
    parser.add_argument("--layers", type=positive, help="of the shape's decoder, so that it fits a smaller machine")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--repeats", type=positive, default=Subject.repeats)
    parser.add_argument("--chatir", type=Path, help="ChatIR's dialogues folder, for CIDEr on real answers")
    args = parser.parse_args(words)
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}. Choose among {', '.join(PARTS)}.")
    if args.device.startswith("cuda") and not torch.cuda.is_available():
        raise InputError("--device cuda needs a GPU, and a build of torch with CUDA.")
    return args


def main(words: Sequence[str] | None = None) -> None:
    args = _parse(words)
    subject = Subject(args.shape or args.model, bool(args.shape), args.layers, args.device, args.dtype, args.repeats)
    parts: dict[str, Callable[[], Iterator[Figure]]] = {
        "turns": partial(turns.measure, subject),
        "writing": partial(writing.measure, subject),
        "counts": partial(counts.measure, subject),
        "training": partial(training.measure, subject),
        "evaluation": partial(evaluation.measure, subject),
        "commands": partial(commands.measure, args.repeats, args.chatir),
        "search": partial(search.measure, args.repeats),
    }
    print(subject, describe_machine(1), sep="\n")
    print("A ratio is the peer's cost over camvr's. A percentage is camvr's over the peer's.")
    print("\n| Work | Beside | camvr | The peer | Ratio |\n|---|---|--:|--:|--:|")
    for name in args.parts or PARTS:
        for figure in parts[name]():
            print(figure.row(), flush=True)
        if args.device != "cpu":
            print(f"| Peak GPU memory so far | | {torch.cuda.max_memory_reserved() / 2**30:.1f} GB | | |")


if __name__ == "__main__":
    run_script(main)
