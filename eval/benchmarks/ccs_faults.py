"""Real VisDial dialogues as predictions, and the faults that rules put into them."""

import json
import random
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from camvr.data import Prediction

Rows = list[Prediction]  # one dialogue, in order
Reword = Callable[[str, random.Random], str | None]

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
