"""Copies a dialogue file with all of its conversation and only some of its probes, since answers are slow on a CPU.

python -m eval.benchmarks.memory.sample locomo.jsonl --every 5 --out fewer.jsonl
"""

from argparse import ArgumentParser
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from camvr.data import Dialogue, read_dialogues, write_dialogues


def sample(dialogues: Sequence[Dialogue], every: int, kinds: Collection[str]) -> Iterator[Dialogue]:
    """Probes must come last, as the builders of LoCoMo and SGD put them. A dialogue that keeps none is left out."""
    for dialogue in dialogues:
        said = [turn for turn in dialogue.turns if not turn.probe]
        if probes := [turn for turn in dialogue.turns[len(said) :] if not kinds or turn.kind in kinds][::every]:
            yield replace(dialogue, turns=[*said, *probes])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--kinds", nargs="+", default=())
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    write_dialogues(args.out, sample(read_dialogues(args.data), args.every, args.kinds))


if __name__ == "__main__":
    main()
