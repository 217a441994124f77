"""Copies a dialogue file with all of its conversation and only some of its probes, since answers are slow on a CPU.

python -m eval.benchmarks.memory.sample locomo.jsonl --every 5 --out fewer.jsonl
"""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from camvr.data import Dialogue, Turn, read_dialogues, write_dialogues


def sample(dialogues: Sequence[Dialogue], every: int, is_wanted: Callable[[Turn], bool]) -> Iterator[Dialogue]:
    """Probes must come last, as the builders of LoCoMo and SGD put them. A dialogue that keeps none is left out."""
    for dialogue in dialogues:
        said = [turn for turn in dialogue.turns if not turn.probe]
        if probes := list(filter(is_wanted, dialogue.turns[len(said) :]))[::every]:
            yield replace(dialogue, turns=[*said, *probes])


def unlabelled(dialogue: Dialogue) -> Dialogue:
    return replace(dialogue, turns=[Turn(one.question, one.answers, probe=one.probe) for one in dialogue.turns])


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
