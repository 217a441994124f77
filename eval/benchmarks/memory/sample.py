"""Copies a dialogue file with all of its conversation and only some of its probes, since answers are slow on a CPU.

python -m eval.benchmarks.memory.sample locomo.jsonl --every 5 --out fewer.jsonl
"""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from camvr.data import Dialogue, Turn, read_dialogues, write_dialogues


def sample(dialogues: Sequence[Dialogue], every: int, is_wanted: Callable[[Turn], bool]) -> Iterator[Dialogue]:
    """A dialogue that keeps no probe is left out."""
    for dialogue in dialogues:
        turns = dialogue.turns
        if probes := set([step for step, turn in enumerate(turns) if turn.probe and is_wanted(turn)][::every]):
            steps = [step for step, turn in enumerate(turns) if step in probes or not turn.probe]
            kept = zip(dialogue.only(steps).turns, steps, strict=True)
            yield replace(dialogue, turns=[replace(turn, probe=step in probes) for turn, step in kept])


def unlabelled(dialogue: Dialogue) -> Dialogue:
    turns = [Turn(one.question, one.answers, one.images, probe=one.probe) for one in dialogue.turns]
    return replace(dialogue, turns=turns)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--kinds", nargs="+", default=())
    parser.add_argument("--domains", nargs="+", default=[""], help="of SGD")
    parser.add_argument("--strip", action="store_true", help="remove every label but the answers")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()

    def is_wanted(turn: Turn) -> bool:
        return (not args.kinds or turn.kind in args.kinds) and turn.extra.get("service", "").startswith(
            (*args.domains,)
        )

    kept = sample(read_dialogues(args.data), args.every, is_wanted)
    write_dialogues(args.out, map(unlabelled, kept) if args.strip else kept)


if __name__ == "__main__":
    main()
