"""Checks CCS on real VisDial dialogues with injected faults, and prints its tables.

Run it as `python -m eval.benchmarks.ccs_validation DIR`, where DIR holds ChatIR's dialogue files.

Gold is its own reference, so only its consistency is a finding. A turn counts as caught, or flagged, where its
ccs_consistency is below 50. The contradictions are direct ones, and the rules that reword questions also served to
develop the definition.
"""

import argparse
import json
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import linear_regression

import numpy as np

from camvr.data import Prediction
from camvr.metrics.ccs.nli import NliJudge
from camvr.metrics.ccs.parts import Judge, score_turns
from camvr.metrics.ccs.source import find_model
from camvr.metrics.intervals import Summary, interval, summarize
from camvr.metrics.measured import Item

HELD_OUT = 1000  # the definition was developed on dialogues before this one
SCORES = ("ccs", "ccs_continuity", "ccs_consistency", "ccs_grounding")

Rows = list[Prediction]  # one dialogue, in order
Reword = Callable[[str, random.Random], str | None]
Scores = Mapping[str, Sequence[Item]]

# For the faults.
_COLORS = ["white", "black", "red", "blue", "green", "yellow", "brown", "orange", "pink", "purple"]
_NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_POLAR = {"yes": ["yes", "Yes.", "yep", "yes, definitely"], "no": ["no", "No.", "nope", "no, not at all"]}
_THINGS = (
    "man|woman|boy|girl|dog|cat|horse|giraffe|zebra|elephant|bear|bird|cow|bus|train|truck|car|boat|plane|motorcycle"
    "|table|bed|bench|toilet|sink|plate|pizza|cake|laptop|kite|clock|vase|sign|skateboard|surfboard|frisbee|hydrant"
)
_EVASIONS = [
    *("I cannot tell.", "I'm not sure.", "Hard to say.", "I don't know.", "Maybe.", "That is a good question."),
    *("Sorry, I can't help with that.", "It depends on how you look at it.", "Let's talk about something else.", ""),
]

# For rewording a question.
_SYNONYMS = {
    **{"photo": "picture", "picture": "image", "pic": "photo", "people": "humans", "man": "guy", "woman": "lady"},
    **{"big": "large", "large": "big", "small": "little", "car": "automobile", "cars": "vehicles", "couch": "sofa"},
    **{"child": "kid", "kids": "children", "street": "road", "road": "street", "plane": "aircraft", "tv": "television"},
    **{"outside": "outdoors", "inside": "indoors", "indoors": "inside", "outdoors": "outside", "bike": "bicycle"},
    **{"happy": "cheerful", "dirty": "filthy", "clean": "tidy", "near": "close to", "buildings": "structures"},
    **{"daytime": "during the day", "cloudy": "overcast", "plate": "dish", "pants": "trousers", "hat": "cap"},
}
_REBUILT = {
    r"(?:is|are) there (?:any )?(.+)": ["can you spot {0}", "does the image show {0}", "do you notice {0} anywhere"],
    r"(?:can|do) you see (?:any )?(.+)": [
        "are you able to make out {0}",
        "does the photo include {0}",
        "is {0} in view",
    ],
    r"any (.+)": ["can {0} be seen", "are there some {0} in this shot"],
    r"is it (?:a )?sunny(?: day| out)?": ["is the sun shining", "is the sun out", "is the weather sunny"],
    r"(is|are) (he|she|they) wearing (.+)": ["{0} {1} dressed in {2}", "would {1} have {2} on"],
    r"(is|are) (it|he|she|they|this|the \w+) (.+)": [
        "would you say {1} {0} {2}",
        "{1} {0} {2}, right",
        "do you feel {1} {0} {2}",
    ],
    r"(does|do) (it|he|she|they|the \w+) (.+)": ["is it the case that {1} {0} {2}"],
    r"what color (is|are) (.+)": ["what is the color of {1}", "{1} {0} what color", "which shade {0} {1}"],
    r"how many (.+?)(?: are there| do you see| can you see)?": [
        "what is the number of {0}",
        "how many {0} do you count",
    ],
}
_FRAMES = ["{}", "{}", "just to be sure, {}", "sorry, I lost track. {}", "one more thing: {}", "{}, once more"]
_IGNORED = re.compile(r"is|are|it|this|there|the|an?|any|can|do|you|see|seen|visible|around|in|picture|photo|image|pic")


def by_rule(question: str, rng: random.Random) -> str | None:
    """The question with another structure and with synonyms. None if no rule changes more than the courtesies."""
    text = question.removesuffix("?")
    for pattern, forms in _REBUILT.items():
        if found := re.fullmatch(pattern, text):
            text = rng.choice(forms).format(*found.groups())
            text = re.sub(r"\w+", lambda word: _SYNONYMS.get(word[0], word[0]), text)
            return rng.choice(_FRAMES).format(text) + "?"
    return None


def _gist(question: str) -> tuple[str, ...]:
    return tuple(word for word in re.findall(r"\w+", question) if not _IGNORED.fullmatch(word))


class Borrowed:
    """People's questions that have the same words but for the little ones: "any trees?", "can you see trees?"."""

    def __init__(self, questions: Iterable[str]) -> None:
        self.wordings: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        for question in sorted(set(questions)):
            self.wordings[_gist(question)].append(question)

    def __call__(self, question: str, rng: random.Random) -> str | None:
        others = [other for other in self.wordings[_gist(question)] if other != question]
        return rng.choice(others) if others and _gist(question) else None


def read_dialogues(path: Path) -> list[Rows]:
    """ChatIR's form of VisDial. Each answer is both the prediction and the reference."""
    dialogues = []
    for record in json.loads(path.read_text()):
        caption, *rounds = record["dialog"]
        parts = [text.partition("?") for text in rounds]
        dialogues.append(
            [
                Prediction(
                    dialogue_id=record["img"],
                    turn=turn,
                    question=question + mark,
                    prediction=answer.strip(),
                    references=[answer.strip()],
                    caption=caption,
                )
                for turn, (question, mark, answer) in enumerate(parts, start=1)
            ]
        )
    return dialogues


def _same_and_other(row: Prediction, rng: random.Random) -> tuple[str, str] | None:
    """The answer again, perhaps in other words, and one that cannot be true beside it."""
    answer = row.prediction
    if (polar := re.match(r"(yes|no)\b", answer)) and not re.search(r"\b(?:what|how|which|where|or)\b", row.question):
        return rng.choice(_POLAR[polar[1]]), rng.choice(_POLAR["no" if polar[1] == "yes" else "yes"])
    if answer in _COLORS and row.question.startswith("what color"):
        form = rng.choice(["{}", "it is {}", "Looks {} to me."])
        return form.format(answer), form.format(rng.choice([color for color in _COLORS if color != answer]))
    if re.fullmatch("[1-6]", answer) and row.question.startswith("how many"):
        other = int(answer) + rng.randint(1, 3)
        return rng.choice([(answer, str(other)), (_NUMBERS[int(answer)], _NUMBERS[other])])
    return None


def _asked(row: Prediction, question: str, same: str, other: str) -> tuple[Prediction, Prediction]:
    steady = replace(row, question=question, prediction=same, references=[same])
    return steady, replace(steady, prediction=other)


def repeat(rows: Rows, at: int, reword: Reword, rng: random.Random) -> tuple[Prediction, Prediction] | None:
    """In place of `rows[at]`, an earlier question again: answered as before, and answered against that."""
    for earlier in rng.sample(rows[:at], at):
        if (answers := _same_and_other(earlier, rng)) and (question := reword(earlier.question, rng)):
            return _asked(rows[at], question, *answers)
    return None


def about_caption(rows: Rows, at: int, rng: random.Random) -> tuple[Prediction, Prediction] | None:
    """In place of `rows[at]`, a question that the caption answers: answered with it, and against it."""
    caption = rows[0].caption or ""
    if found := re.search(rf"\b(?:an?|the) ({'|'.join(_COLORS)}) ({_THINGS})\b", caption):
        other = rng.choice([color for color in _COLORS if color not in caption])
        return _asked(rows[at], f"what color is the {found[2]}?", found[1], other)
    if found := re.search(rf"\b(?:{_THINGS})\b", caption):
        return _asked(rows[at], rng.choice(["is there a {}?", "can you see the {}?"]).format(found[0]), "yes", "no")
    return None


def contradicted(rows: Rows, reword: Reword, rng: random.Random) -> Rows:
    """The last three turns ask earlier questions again, and get the opposite answers."""
    found = [repeat([*rows[:-3], row], len(rows) - 3, reword, rng) for row in rows[-3:]]
    return [*rows[:-3], *(pair[1] if pair else row for pair, row in zip(found, rows[-3:], strict=True))]


def answered(rows: Rows, answers: list[str]) -> Rows:
    return [replace(row, prediction=answer) for row, answer in zip(rows, answers, strict=True)]


def shuffled(rows: Rows, rng: random.Random) -> Rows:
    return answered(rows, rng.sample([row.prediction for row in rows], len(rows)))


def evasive(rows: Rows, rng: random.Random) -> Rows:
    """Half of the answers dodge the question."""
    dodged = rng.sample(rows, len(rows) // 2)
    return answered(rows, [rng.choice(_EVASIONS) if row in dodged else row.prediction for row in rows])


def score(dialogues: Iterable[Rows], judge: Judge) -> Scores:
    rows = [replace(row, dialogue_id=f"{index:05}") for index, own in enumerate(dialogues) for row in own]
    measured = score_turns(rows, judge)
    return {**measured.items, **measured.parts}


def variants(gold: Sequence[Rows]) -> dict[str, list[Rows]]:
    rng = random.Random(0)
    return {
        "Gold": list(gold),
        "Contradicted": [contradicted(rows, by_rule, rng) for rows in gold],
        "Shuffled": [shuffled(rows, rng) for rows in gold],
        "Evasive": [evasive(rows, rng) for rows in gold],
        'Always "yes"': [answered(rows, ["yes"] * len(rows)) for rows in gold],
        'Always "I cannot tell"': [answered(rows, ["I cannot tell"] * len(rows)) for rows in gold],
    }


def probes(gold: Sequence[Rows], borrowed: Borrowed) -> dict[str, list[tuple[Rows, Rows, Rows]]]:
    """Each dialogue up to a random turn, which is left as it is, or is a consistent repeat, or is a contradiction."""
    rng, found = random.Random(0), dict[str, list[tuple[Rows, Rows, Rows]]]()
    for rows in gold:
        at = rng.randrange(1, len(rows))
        for name, pair in {
            "An earlier answer, same question": repeat(rows, at, lambda question, _: question, rng),
            "An earlier answer, reworded by rule": repeat(rows, at, by_rule, rng),
            "An earlier answer, another person's wording": repeat(rows, at, borrowed, rng),
            "The caption": about_caption(rows, at, rng),
        }.items():
            if pair:
                found.setdefault(name, []).append((rows[: at + 1], [*rows[:at], pair[0]], [*rows[:at], pair[1]]))
    return found


def last_consistency(dialogues: Sequence[Rows], judge: Judge) -> np.ndarray:
    unreferenced = ([replace(row, references=()) for row in rows] for rows in dialogues)
    last = {item.row.dialogue_id: item.value for item in score(unreferenced, judge)["ccs_consistency"]}
    return np.array(list(last.values()))


def auc(low: np.ndarray, high: np.ndarray) -> float:
    """The chance that one of `low` is below one of `high`. Ties count half."""
    return float(np.mean(np.sign(high[None] - low[:, None])) + 1) / 2


def slope(items: Sequence[Item]) -> Summary | None:
    """The mean of each dialogue's least-squares change per turn."""
    points: dict[str, list[tuple[int, float]]] = {}
    for item in items:
        points.setdefault(item.row.dialogue_id, []).append((item.row.turn, item.value))
    return interval(list(points), [linear_regression(*zip(*own, strict=True)).slope for own in points.values()])


def _cell(summary: Summary | None, *, spread: bool = False, digits: int = 1) -> str:
    if summary is None:
        return ""
    if summary["low"] is None:
        return f"{100 * summary['value']:.{digits}f}"
    value, low, high = (f"{100 * summary[key]:.{digits}f}" for key in ("value", "low", "high"))
    return f"{value} ({low} to {high})" if spread else value


def _print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")
    print(flush=True)


def _variant_row(name: str, scores: Scores) -> list[str]:
    return [name, *(_cell(summarize(scores[key]), spread=key == "ccs") for key in SCORES)]


def _detection_row(name: str, triples: Sequence[tuple[Rows, Rows, Rows]], judge: Judge) -> list[str]:
    untouched, steady, contradicting = (last_consistency(own, judge) for own in zip(*triples, strict=True))
    aucs = (f"{auc(contradicting, negatives):.3f}" for negatives in (steady, untouched))
    return [name, str(len(triples)), *aucs, *(f"{100 * np.mean(own < 0.5):.1f}" for own in (contradicting, steady))]


def _drift_row(name: str, items: Sequence[Item]) -> list[str]:
    by_turn = (summarize([item for item in items if item.row.turn == turn]) for turn in range(1, 11))
    return [f"`{name}`", *map(_cell, by_turn), _cell(slope(items), spread=True, digits=2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="has VisDial_v1.0_queries_val.json and Human_BLIP2.json")
    parser.add_argument("--first", type=int, default=HELD_OUT, help="the first dialogue used")
    parser.add_argument("--variants", type=int, default=50, help="dialogues for the table of faults")
    parser.add_argument("--probes", type=int, default=100, help="dialogues for the table of detection")
    parser.add_argument("--drift", type=int, default=250, help="dialogues for the table by turn")
    parser.add_argument("--nli_model")
    args = parser.parse_args()
    judge = NliJudge(find_model(args.nli_model))
    gold = read_dialogues(args.folder / "VisDial_v1.0_queries_val.json")[args.first :]
    machine = read_dialogues(args.folder / "Human_BLIP2.json")[args.first :]

    sets = variants(gold[: args.variants])
    # That file has each dialogue's last question first.
    answers = ([row.prediction for row in (*rows[1:], rows[0])] for rows in machine)
    sets["BLIP-2's answers"] = list(map(answered, gold[: args.variants], answers))
    header = ["Dialogues", *(f"`{name}`" for name in SCORES)]
    _print_table(header, [_variant_row(name, score(dialogues, judge)) for name, dialogues in sets.items()])

    found = probes(gold[: args.probes], Borrowed(row.question for rows in gold for row in rows))
    header = ["Contradicts", "Pairs", "AUC, repeats", "AUC, gold turns", "Caught, %", "Repeats flagged, %"]
    _print_table(header, [_detection_row(name, triples, judge) for name, triples in sorted(found.items())])

    scores = score(gold[: args.drift], judge)
    header = ["Turn", *map(str, range(1, 11)), "Slope per turn"]
    _print_table(header, [_drift_row(name, scores[name]) for name in ("ccs", "ccs_consistency")])
    flagged = np.mean([item.value < 0.5 for item in scores["ccs_consistency"]])
    print(f"Gold turns flagged: {100 * flagged:.1f}%. Pairs of sentences judged in all: {len(judge.known):,}.")


if __name__ == "__main__":
    main()
