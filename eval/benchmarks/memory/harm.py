"""Does the model still answer A-OKVQA's questions and describe their photos? On dev it describes 24 other photos.

python -m eval.benchmarks.memory.harm --model M --images val2017 --aokvqa aokvqa_v1p0_val.json --split dev --out h.json
"""

import random
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from camvr.data import Dialogue, Prediction, Turn, build_aokvqa, read_dialogues
from camvr.errors import InputError
from camvr.metrics.cider import CiderD
from camvr.metrics.tasks import aokvqa
from eval.benchmarks.memory import running
from eval.benchmarks.memory.scoring import Row, difference, grouped, mean, share

DESCRIBE = "Describe this image in one sentence."
POSITIONS = ("first", "later")
DEV_PHOTOS = 24

_FACTS = (
    ("My parents just retired to Valencia.", "Good to know."),
    ("I borrowed the camera from Priya.", "All right."),
    ("Our lease runs out in October.", "I see."),
    ("Tonight I'm cooking risotto for everyone.", "Understood."),
    ("The guy next door is a retired pilot.", "Noted."),
    ("I left my bag in locker 214.", "OK."),
)
_SMALL_TALK = (
    ("How is your day going?", "Very well, thank you."),
    ("It has been raining here since morning.", "That sounds gloomy."),
    ("Sorry, I had to answer the phone.", "No problem at all."),
    ("Any tips for sleeping better?", "Keep regular hours and a dark room."),
    ("What do bees make?", "Honey."),
    ("Which planet is closest to the sun?", "Mercury."),
)


def make_dialogues(split: str, images: Path, questions: Path, captions: Mapping[str, Sequence[str]]) -> list[Dialogue]:
    """Each has one turn."""
    with tempfile.TemporaryDirectory() as folder:
        build_aokvqa(questions, images, path := Path(folder) / "aokvqa.jsonl", single_turn=True, skip_missing=True)
        built = [one for one in read_dialogues(path) if one.turns[0].kind == "multiple_choice"]
    names = [one.turns[0].images[0].name for one in built]
    # The built file's paths start from a folder that is gone.
    choices = [
        replace(one, turns=[replace(one.turns[0], images=[images / name])])
        for one, name in zip(built, names, strict=True)
    ]
    if split == "dev":
        choices, names = (
            [],
            [name for name in sorted(captions.keys() - {*names}) if (images / name).exists()][:DEV_PHOTOS],
        )
    described = [name for name in dict.fromkeys(names) if name in captions]
    if len(described) < 2:
        raise InputError(f"{images}: CIDEr needs at least two photos with captions for --split {split}.")
    return choices + [
        Dialogue(name, [Turn(DESCRIBE, captions[name], [images / name], kind="caption")]) for name in described
    ]


def after_other_turns(dialogue: Dialogue) -> Dialogue:
    """The same turn, after two facts and two turns of small talk with the photo in view."""
    rng, (last,) = random.Random(dialogue.id), dialogue.turns
    turns = [Turn(said, [answer]) for own in (_FACTS, _SMALL_TALK) for said, answer in rng.sample(own, 2)]
    rng.shuffle(turns)
    return replace(dialogue, turns=[replace(turns[0], images=last.images), *turns[1:], replace(last, images=())])


def items(dialogues: Sequence[Dialogue], predictions: Sequence[Prediction], position: str) -> list[Row]:
    """`score` is A-OKVQA's official one for a question, and CIDEr-D for a description."""
    cider, rows = CiderD([row.references for row in predictions if row.kind == "caption"]), []
    for dialogue, row in zip(dialogues, predictions, strict=True):
        if row.kind == "caption":
            score = cider(row.prediction, row.references)
        else:
            official = aokvqa.score_submission(aokvqa.submission([dialogue], [row]), [dialogue])
            score = official["metrics"]["mc"]["all"]["value"]
        labels = {"id": dialogue.id, "dialogue": dialogue.id, "position": position, "kind": row.kind}
        texts = {"question": row.question, "references": row.references, "reply": row.prediction}
        rows.append({**labels, **texts, "score": score})
    return rows


def summarize(rows: Sequence[Row], baseline: Sequence[Row]) -> dict[str, Any]:
    kinds = grouped(rows, "kind")
    scores: dict[str, Any] = {"cider": mean(kinds["caption"], "score")}
    if choices := kinds.get("multiple_choice"):
        scores |= {"multiple_choice": share(choices, "score"), "right": round(sum(row["score"] for row in choices))}
    if baseline:
        scores["minus_baseline"] = {kind: difference(own, baseline, "score") for kind, own in kinds.items()}
    return scores


def main(words: Sequence[str] | None = None) -> None:
    parser = running.make_parser(__doc__, max_new_tokens=40)
    parser.add_argument("--images", type=Path, required=True, help="COCO's val2017, or a part of it")
    parser.add_argument("--aokvqa", type=Path, required=True, help="A-OKVQA's questions on those photos")
    parser.add_argument("--captions", type=Path, help="(default: in annotations/, beside --images)")
    parser.add_argument("--positions", nargs="+", choices=POSITIONS, default=POSITIONS, help="as turn 1, or as turn 5")
    parser.add_argument("--baseline", type=Path, help="another model's result, for paired differences from its turn 1")
    args = parser.parse_args(words)
    alone = make_dialogues(args.split, args.images, args.aokvqa, running.read_captions(args.images, args.captions))
    baseline = [
        row for row in running.read_baseline(args.baseline, [one.id for one in alone]) if row["position"] == "first"
    ]
    if args.baseline and not baseline:
        raise InputError(f"{args.baseline}: was not asked at turn 1. Run it with --positions first.")
    subject, rows = running.Subject(args), []
    for position in dict.fromkeys(args.positions):
        dialogues = alone if position == "first" else [after_other_turns(one) for one in alone]
        rows += items(dialogues, subject.answer(dialogues, [[len(one.turns) - 1] for one in dialogues]), position)
    subject.report({position: summarize(own, baseline) for position, own in grouped(rows, "position").items()}, rows)


if __name__ == "__main__":
    running.run_script(main)
