"""What share of a turn goes to making the focus map? Run it on a machine that is otherwise idle.

python -m eval.benchmarks.memory.map_time --model M --image photo.jpg --out time.json
"""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import torch

from camvr.cli.options import positive
from camvr.dialogue.referents import words_for
from camvr.errors import InputError
from eval.benchmarks.memory import running
from eval.benchmarks.memory.free_wording import CASES

_QUESTION = "What colour is the thing on the left?"
_TURN = 10
_ANSWER_TOKENS = 8


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


@torch.no_grad()
def main(words: Sequence[str] | None = None) -> None:
    parser = running.make_parser(__doc__)
    parser.add_argument("--image", type=Path, required=True)
    parser.add_argument("--rounds", type=positive, default=15, help="(default: %(default)s)")
    subject = running.Subject(args := parser.parse_args(words))
    model, steps = subject.model, subject.model.steps
    if not (model.adapter and steps.adapter and (avfg := steps.adapter.avfg)):
        raise InputError(f"{args.model}: has no focus map of today's kind.")
    model.merge_lora()
    state = model.remember_turns(CASES["chatter"][: _TURN - 1], model.show(args.image))
    (attention,) = steps.attend(state, [_QUESTION])
    context = steps.adapter.words(steps.embed(model.backbone.word_ids(_QUESTION)))

    def make_map() -> None:
        named = words_for(model.backbone, steps.embed, state, _QUESTION, attention)
        avfg.over([state.grids], [avfg.subject(named, context)])

    def take_turn() -> None:  # with all of the past cached, so that the turn is as short as it gets
        model.chat(_QUESTION, state=state, max_new_tokens=_ANSWER_TOKENS, min_new_tokens=_ANSWER_TOKENS)

    take_turn()
    rows = [{"map": _seconds(make_map), "turn": _seconds(take_turn)} for _ in range(args.rounds)]
    scores = {f"{name}_ms": 1000 * median(row[name] for row in rows) for name in ("map", "turn")}
    subject.report(scores | {"share": median(row["map"] / row["turn"] for row in rows)}, rows)


if __name__ == "__main__":
    running.run_script(main)
