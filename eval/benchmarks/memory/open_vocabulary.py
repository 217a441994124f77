"""Are facts that a user states in their own words recalled a few turns later, on real photos?

python -m eval.benchmarks.memory.open_vocabulary --model M --images val2017 --split dev --out vocabulary.json
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

from camvr.data import Dialogue, Prediction, Turn
from eval.benchmarks.memory import running, wording
from eval.benchmarks.memory.scoring import Row, difference, named, recalls, share, share_by
from eval.benchmarks.memory.values import VALUES

DIALOGUES = {"dev": 24, "test": 60}  # with two and three facts in turn, and a question on each


def _other_turns(rng: random.Random, split: str, captions: Sequence[str]) -> list[Turn]:
    pairs = [(rng.choice(wording.DESCRIBE[split]), rng.choice(captions)), rng.choice(wording.ON_THE_PHOTO[split])]
    pairs += rng.sample(wording.SMALL_TALK[split], rng.randint(1, 4))
    return [Turn(question, [answer]) for question, answer in rng.sample(pairs, len(pairs))]


def _choose_facts(rng: random.Random, first: wording.Fact, split: str, count: int, alike: bool) -> list[wording.Fact]:
    """With `alike`, two are of one sort, so that knowing the sort of the answer is not enough."""
    facts = [first]
    while len(facts) < count:
        sorts, repeat = {fact.sort for fact in facts}, alike and len(facts) == 1
        unused = [fact for fact in wording.FACTS[split] if fact not in facts]
        facts.append(rng.choice([fact for fact in unused if (fact.sort in sorts) == repeat]))
    return rng.sample(facts, count)


def make_dialogues(split: str, photos: Sequence[Path], captions: Mapping[str, Sequence[str]]) -> list[Dialogue]:
    rng, firsts, rewords = random.Random(split), cycle(wording.FACTS[split]), cycle([False, False, True])
    dialogues = []
    for number in range(DIALOGUES[split]):
        photo = photos[number * len(photos) // DIALOGUES[split]]
        facts = _choose_facts(rng, next(firsts), split, 2 + number % 2, alike=number % 4 < 2)
        others, values = _other_turns(rng, split, captions[photo.name]), list[str]()
        said = " ".join(f"{turn.question} {turn.target}" for turn in others)
        for fact in facts:  # a value is said once, in its statement
            values.append(rng.choice([v for v in VALUES[split][fact.sort] if v not in values and not named(said, [v])]))
        turns = [
            Turn(fact.statement.format(value), [rng.choice(wording.ACKNOWLEDGEMENTS[split])])
            for fact, value in zip(facts, values, strict=True)
        ]
        turns = [replace(turns[0], images=[photo]), *turns[1:], *others]
        for place in rng.sample(range(len(facts)), len(facts)):
            fact, reworded = facts[place], next(rewords)
            labels = {
                "wording": "paraphrased" if reworded else "repeated",
                "rival": "same sort" if sum(other.sort == fact.sort for other in facts) > 1 else "other sorts",
            }
            question = fact.paraphrase if reworded else fact.question
            turns.append(Turn(question, [values[place]], depends_on=[place + 1], kind=fact.sort, extra=labels))
        dialogues.append(Dialogue(f"{split}-{number}", turns, extra={"stated": values}))
    return dialogues


def item(dialogue: Dialogue, row: Prediction) -> Row:
    turn, stated = dialogue.turns[row.turn - 1], dialogue.extra["stated"]
    return {
        "id": f"{dialogue.id}:{row.turn}",
        "dialogue": dialogue.id,
        "sort": turn.kind,
        **turn.extra,
        "statement": dialogue.turns[turn.depends_on[0] - 1].question,
        "question": turn.question,
        "value": turn.target,
        "stated": stated,
        "reply": row.prediction,
        "right": recalls(row.prediction, turn.target, stated),
    }


def main(words: Sequence[str] | None = None) -> None:
    parser = running.make_parser(__doc__, max_new_tokens=24)
    parser.add_argument("--images", type=Path, required=True, help="COCO's val2017, of which 12 photos are used")
    parser.add_argument("--captions", type=Path, help="(default: in annotations/, beside --images)")
    parser.add_argument("--baseline", type=Path, help="another model's result, for a paired difference")
    args = parser.parse_args(words)
    photos, captions = running.split_photos(args.images, args.split), running.read_captions(args.images, args.captions)
    dialogues = {one.id: one for one in make_dialogues(args.split, photos, captions)}
    steps = {key: [step for step, turn in enumerate(one.turns) if turn.depends_on] for key, one in dialogues.items()}
    baseline = running.read_baseline(args.baseline, [f"{key}:{step + 1}" for key in steps for step in steps[key]])
    subject = running.Subject(args)
    rows = [item(dialogues[row.dialogue_id], row) for row in subject.answer([*dialogues.values()], [*steps.values()])]
    scores: dict[str, Any] = {"all": share(rows)}
    scores |= {f"by_{key}": share_by(rows, key) for key in ("sort", "wording", "rival")}
    if baseline:
        scores["minus_baseline"] = difference(rows, baseline, "right")
    subject.report(scores, rows)


if __name__ == "__main__":
    running.run_script(main)
