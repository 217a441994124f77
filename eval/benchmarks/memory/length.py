"""Is a fact recalled after 100 and 1,000 turns, after a correction, and among hundreds of others?

python -m eval.benchmarks.memory.length --model M --images val2017 --split dev --out length.json
"""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from camvr import DialogueState
from camvr.backbones import Exchange, Prompt
from camvr.cli.options import positive
from camvr.dialogue.config import latest
from camvr.errors import InputError
from eval.benchmarks.memory import long_dialogues, running
from eval.benchmarks.memory.long_dialogues import HELD, Trial
from eval.benchmarks.memory.scoring import Row, grouped, named, recalls, share, share_by

PARTS = ("turn_100", "capacity", "turn_1000")
QUESTIONS = {"dev": 16, "test": 40}

_KEEP_EVERY = 50


class Asked(NamedTuple):
    state: DialogueState
    row: Row
    stated: Sequence[str]


class States:
    """Builds the state after some turns, from the longest start that they share with the turns before."""

    def __init__(self, subject: running.Subject, photo: Path | None) -> None:
        self.model, self.context = subject.model, subject.context
        self.said: Sequence[Exchange] = ()
        self.kept = {0: self.model.show(photo)}

    def after(self, said: Sequence[Exchange]) -> DialogueState:
        if not self.context.uses_memory:
            return replace(self.kept[0], turns=len(said), history=latest(said, self.context.text_window))
        self.kept = {done: state for done, state in self.kept.items() if [*said[:done]] == [*self.said[:done]]}
        self.said, start = said, max(done for done in self.kept if done <= len(said))
        state = self.kept[start]
        for done, (question, answer) in enumerate(said[start:], start + 1):
            state = self.model.remember(question, answer, state=state)
            if done % _KEEP_EVERY == 0 or done == len(said):
                self.kept[done] = state
        return state


def saved_bytes(state: DialogueState) -> int:
    with tempfile.TemporaryDirectory() as folder:
        state.save(path := Path(folder) / "state.safetensors")
        return path.stat().st_size


def _fits(subject: running.Subject, state: DialogueState, trial: Trial, photo: Path | None) -> bool:
    backbone = subject.model.backbone
    prompt = Prompt(max((ask.question for ask in trial.asks), key=len), state.history, image_age=state.turns)
    ids = backbone.prompt_ids(prompt, [backbone.count_image_tokens(photo)] if photo else [])
    return len(ids) + subject.args.max_new_tokens < backbone.max_length


def _questions(trial: Trial, state: DialogueState) -> Iterator[Asked]:
    dialogue = f"{trial.part}-{trial.number}"
    for question, fact, stated_at, old in trial.asks:
        row = {"id": f"{dialogue}:{trial.held}:{stated_at}", "dialogue": dialogue, "part": trial.part}
        place = {"held": trial.held, "stated_at": stated_at, "asked_at": len(trial.said) + 1}
        texts = {"statement": trial.said[stated_at - 1].question, "question": question, "value": fact.value, "old": old}
        yield Asked(state, {**row, **place, "sort": fact.sort, **texts}, trial.stated)


def _answer(subject: running.Subject, batch: Sequence[Asked]) -> Iterator[Row]:
    questions, states = [one.row["question"] for one in batch], [one.state for one in batch]
    replies = subject.model.chat_batch(questions, states=states, max_new_tokens=subject.args.max_new_tokens)
    for (_, row, stated), reply in zip(batch, replies, strict=True):
        marks = {
            "right": recalls(reply.text, row["value"], stated),
            "gave_old": row["old"] in named(reply.text, stated),
        }
        yield row | {"reply": reply.text, **marks}


def measure(subject: running.Subject, trials: Sequence[Trial], photo: Path | None) -> tuple[list[Row], dict[str, Any]]:
    """The items, and beside them the states' sizes and what was too long for the decoder."""
    states, size = States(subject, photo), subject.args.batch_size
    rows, waiting, sizes, too_long = list[Row](), list[Asked](), dict[str, dict[str, int]](), list[str]()
    for trial in tqdm(trials, desc="Remembering and answering", unit="dialogue"):
        name = f"capacity_{trial.held}" if trial.part == "capacity" else trial.part
        state = states.after(trial.said)
        if name not in sizes:
            first = States(subject, photo).after(trial.said[:1])
            sizes[name] = {"after_turn_1": saved_bytes(first), "at_the_end": saved_bytes(state)}
        if not _fits(subject, state, trial, photo):
            too_long.append(f"{name}-{trial.number}")
            continue
        waiting += _questions(trial, state)
        # Long text histories are decoded alone: padding them would cost more than a batch saves.
        while len(waiting) >= (count := size if len(state.history) < _KEEP_EVERY else 1):
            rows += _answer(subject, waiting[:count])
            del waiting[:count]
    return [*rows, *_answer(subject, waiting)], {"state_bytes": sizes, "too_long_to_ask": too_long}


def summarize(rows: Sequence[Row]) -> dict[str, Any]:
    parts = grouped(rows, "part")
    scores: dict[str, Any] = {name: share(own) for name, own in parts.items() if name != "capacity"}
    if "corrected" in parts:
        scores["corrected_gave_old"] = share(parts["corrected"], "gave_old")
    if held := parts.get("capacity"):
        scores["by_facts_held"] = share_by(held, "held")
        scores["older_half_by_facts_held"] = share_by([r for r in held if 2 * r["stated_at"] <= r["held"] + 1], "held")
    return scores


def main(words: Sequence[str] | None = None) -> None:
    parser = running.make_parser(__doc__, max_new_tokens=24)
    parser.add_argument("--images", type=Path, help="a folder of photos, of which one is in view (default: none is)")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="turn_100 includes the correction")
    parser.add_argument("--held", nargs="+", type=int, choices=HELD, default=HELD, help="capacity's numbers of facts")
    parser.add_argument("--questions", type=positive, help="for each figure (default: 16 on dev, 40 on test)")
    args = parser.parse_args(words)
    if args.context == "swapped":
        raise InputError("--context swapped is not for this probe. Use memory, none, window:K or full.")
    photo = running.split_photos(args.images, args.split)[0] if args.images else None
    count = args.questions or QUESTIONS[args.split]
    trials = {
        "turn_100": long_dialogues.hundred_turns(args.split, count),
        "capacity": long_dialogues.capacity(args.split, count, sorted(set(args.held))),
        "turn_1000": long_dialogues.thousand_turns(args.split, count),
    }
    subject = running.Subject(args)
    subject.context.check(subject.model.config, 1)
    rows, notes = measure(subject, [trial for part in args.parts for trial in trials[part]], photo)
    subject.report(summarize(rows) | notes, rows)


if __name__ == "__main__":
    running.run_script(main)
