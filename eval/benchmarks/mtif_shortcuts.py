"""Measures how far MTIF's dependent turns can be guessed. Run it as `python -m eval.benchmarks.mtif_shortcuts DIR`.

Two families of guessers are fitted on train. One has the parsed question and the scene graph in view. The other has
the parsed question and the words of all earlier turns. For DIR, use `camvr data build mtif --out DIR --dialogues 16001
--val_dialogues 6000 --test_dialogues 1 --no-render`.
"""

import argparse
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from camvr.data.mtif.scenes import Item, lies, outermost
from camvr.data.mtif.threads import THREADS
from camvr.data.mtif.wording import RIVALS, spellings
from camvr.data.mtif.world import matches

Record = dict[str, Any]
Features = list[str]

COLUMNS = ("turns", "picture chance", "picture guess", "words chance", "words guess")
REPEATED_RULE = "rule, obeyed before"  # so its word stands in an earlier answer

_STEPS, _LEARNING_RATE, _DECAY = 60, 0.1, 1e-3


@dataclass(frozen=True)
class Question:
    """A dependent turn, and all that any guesser may look at."""

    kind: str
    step: Record  # the question, parsed
    answer: str
    candidates: Sequence[str]  # its choices; for an open answer, the values of its sort said so far
    is_open: bool
    scene: Sequence[Item]  # in view
    history: str  # every earlier question and answer, in lower case
    words: frozenset[str]  # of the history

    @property
    def family(self) -> str:
        return "open" if self.is_open else self.step["op"]


# Features of the question, each with a weight for every answer; and features of each candidate.
View = Callable[[Question], tuple[Features, list[Features]]]


def _pictured(reference: Record, scene: Sequence[Item]) -> list[Item]:
    if "side" in reference:
        index = outermost(scene, reference["noun"], reference["side"])
        return [] if index is None else [scene[index]]
    is_description = not reference.keys() & {"name", "pronoun", "selected"}
    return [item for item in scene if is_description and matches(item, reference)]


def _form(question: Question) -> str:
    step = question.step
    return f"{step.get('about')} {[sorted(reference) for reference in step.get('objects', ())]}"


def question_alone(question: Question) -> tuple[Features, list[Features]]:
    parts = [*question.step.get("objects", ()), *question.step.get("values", ())]
    return [_form(question), *map(str, enumerate(parts))], [[] for _ in question.candidates]


def question_and_picture(question: Question) -> tuple[Features, list[Features]]:
    form, step, scene = _form(question), question.step, question.scene
    found = [_pictured(reference, scene) for reference in step.get("objects", ())]
    context = [f"{form} finds {list(map(len, found))}", f"{form} among {len(scene)}"]
    if step["op"] == "ask_relation" and found[1]:
        sides = [lies(item, step["values"][0], found[1][0]) for item in found[0] or scene]
        context.append(f"{form} {sides.count(True)} are, {sides.count(False)} are not")
    everywhere = Counter(value for item in scene for value in (item.noun, item.color, item.cell))
    subject = {value for item in (found[0] if found else ()) for value in (item.noun, item.color, item.cell)}
    return context, [[f"{form} {everywhere[value]} {value in subject}"] for value in question.candidates]


def _mentions(question: Question) -> list[list[int]]:
    """Where each candidate was said."""
    patterns = (rf"{re.escape(value.lower())}(?:e?s)?\b" for value in question.candidates)
    return [[match.start() for match in re.finditer(pattern, question.history)] for pattern in patterns]


def _ranked_by(name: str, key: Callable[[list[int]], int]) -> View:
    def view(question: Question) -> tuple[Features, list[Features]]:
        keys = [key(places) if places else None for places in _mentions(question)]
        order = sorted({value for value in keys if value is not None}, reverse=True)
        ranks = ["unseen" if value is None else min(order.index(value), 12) for value in keys]
        return [], [[f"{_form(question)} {name} {rank}"] for rank in ranks]

    return view


def bag_of_words(question: Question) -> tuple[Features, list[Features]]:
    described = [value for reference in question.step.get("objects", ()) for value in reference.values()]
    echoes = f"{_form(question)} said before: {[min(question.history.count(value.lower()), 3) for value in described]}"
    return [echoes, *sorted(question.words)], [[] for _ in question.candidates]


def together(*views: View) -> View:
    def view(question: Question) -> tuple[Features, list[Features]]:
        contexts, candidates = zip(*(one(question) for one in views), strict=True)
        return list(chain(*contexts)), [list(chain(*parts)) for parts in zip(*candidates, strict=True)]

    return view


_BY_MENTION = {
    "seen": _ranked_by("seen", lambda places: 0),
    "most recent": _ranked_by("recent", max),
    "earliest": _ranked_by("early", lambda places: -places[0]),
    "most frequent": _ranked_by("frequent", len),
}
FROM_PICTURE: dict[str, View] = {
    "question": question_alone,
    "picture": question_and_picture,
    "both": together(question_alone, question_and_picture),
}
FROM_WORDS: dict[str, View] = _BY_MENTION | {
    "bag of words": bag_of_words,
    "all": together(question_alone, bag_of_words, *_BY_MENTION.values()),
}


def _indicators(rows: Sequence[Features], fitted: int, least: int) -> np.ndarray:
    """A column for each feature that the first `fitted` rows have at least `least` times."""
    counts = Counter(feature for row in rows[:fitted] for feature in row)
    columns = {feature: index for index, feature in enumerate(key for key, count in counts.items() if count >= least)}
    matrix = np.zeros((len(rows), len(columns)), np.float32)
    for index, row in enumerate(rows):
        matrix[index, [columns[feature] for feature in row if feature in columns]] = 1
    return matrix


def fit_and_score(view: View, train: Sequence[Question], held_out: Sequence[Question]) -> np.ndarray:
    """For each held-out question of one family, the chance that the best guess is right. Ties are shared."""
    questions, fitted = [*train, *held_out], len(train)
    contexts, candidates = zip(*map(view, questions), strict=True)
    # Open values never recur, so only a candidate's own features can tell them apart.
    labels = [[""] * len(one.candidates) if one.is_open else one.candidates for one in questions]
    label_ids = {label: index for index, label in enumerate(sorted({label for row in labels for label in row}))}
    label = np.array([label_ids[name] for row in labels for name in row])
    owner = np.repeat(np.arange(len(questions)), list(map(len, labels)))
    starts = np.searchsorted(owner, np.arange(len(questions)))
    right = np.array([value == one.answer for one in questions for value in one.candidates])
    is_fitted = owner < fitted
    context = _indicators(contexts, fitted, least=10)
    own = _indicators([row for rows in candidates for row in rows], int(is_fitted.sum()), least=1)
    weights = [np.zeros((context.shape[1], len(label_ids)), np.float32), np.zeros(own.shape[1], np.float32)]
    squares = [np.full_like(weight, 1e-12) for weight in weights]

    def logits() -> np.ndarray:
        return (context @ weights[0])[owner, label] + own @ weights[1]

    for _ in range(_STEPS):  # Adagrad on the cross-entropy
        odds = np.exp(logits())
        error = ((odds / np.add.reduceat(odds, starts)[owner] - right) * is_fitted / max(1, fitted)).astype(np.float32)
        by_label = np.zeros((len(questions), len(label_ids)), np.float32)
        by_label[owner, label] = error * (len(label_ids) > 1)
        for weight, square, gradient in zip(weights, squares, (context.T @ by_label, own.T @ error), strict=True):
            gradient += _DECAY * weight
            square += gradient**2
            weight -= _LEARNING_RATE * gradient / np.sqrt(square)
    final = logits()
    is_best = final >= np.maximum.reduceat(final, starts)[owner] - 1e-6
    return (np.bincount(owner, is_best & right) / np.bincount(owner, is_best))[fitted:]


def _questions(dialogue: Record, program: Record) -> Iterator[Question]:
    scenes = iter([Item(**item) for item in scene] for scene in program["scenes"])
    history, words, said = "", set[str](), defaultdict[str, dict[str, None]](dict)
    rule_word, rule_kind = "", "rule"
    for turn, steps in zip(dialogue["turns"], program["turns"], strict=True):
        if "image" in turn:
            scene = next(scenes)
        if turn.get("depends_on"):
            kind, step, answer, choices = turn["kind"], steps[-1], turn["answers"][0], turn.get("choices", [])
            if kind == "rule":
                # The guesser is given the plain answer and the place of the rule's word, and needs only the word.
                answer, choices, step = rule_word, [], {"op": "rule", "sort": "word", "about": rule_kind}
                kind, rule_kind = rule_kind, REPEATED_RULE
            respellings = {spelling for choice in choices for spelling in spellings(choice)[1:]}
            candidates = [choice for choice in choices if choice not in respellings] or list(said[step["sort"]])
            yield Question(kind, step, answer, candidates, not choices, scene, history, frozenset(words))
        for step in steps:
            values = step.get("values", [])
            if "sort" in step and not step["op"].startswith("ask_"):
                said[step["sort"]].update(dict.fromkeys(values if step["op"] == "remark" else values[-1:]))
            if step["op"].startswith("rule_"):
                rule_word, rule_kind = values[-1], "rule"
        text = f" {turn['question']} {turn['answers'][0]}".lower()
        history += text
        words.update(re.findall(r"\w+", text))


def read_questions(folder: Path, split: str) -> list[Question]:
    with (
        (folder / f"{split}.jsonl").open("rb") as dialogues,
        (folder / "programs" / f"{split}.jsonl").open("rb") as programs,
    ):
        pairs = zip(map(json.loads, dialogues), map(json.loads, programs), strict=True)
        return [question for pair in pairs for question in _questions(*pair)]


def answers_in_play(question: Question) -> int:
    """How many answers a dialogue with this question could have. Chance is one over this."""
    op, is_drawn = question.step["op"], question.scene[0].cell is not None
    if question.is_open:
        return RIVALS
    return {
        "ask_color": 4,  # those of the scene, or the paints
        "ask_shape": 4,
        "ask_category": len(question.candidates),
        "ask_cell": 9 if question.step.get("about") == "edits" else 8,
        "ask_selected": 3,
        "ask_count": 3 if is_drawn else 2,
    }.get(op, 2)


def _picture_chance(question: Question) -> float:
    """Without the history, an open value could be anything, and an earlier picture could hold any colour or shape."""
    if question.kind == "earlier_image" and question.step["op"] in ("ask_color", "ask_shape"):
        return 1 / 6
    if question.kind == "earlier_image" and question.step["op"] == "ask_cell":
        return 1 / 9
    return 0 if question.is_open else 1 / answers_in_play(question)


def _scores(view: View, train: Sequence[Question], held_out: Sequence[Question], sees_words: bool) -> np.ndarray:
    scores = np.zeros(len(held_out))
    for family in {question.family for question in held_out}:
        fitted = [question for question in train if question.family == family]
        rows = [index for index, question in enumerate(held_out) if question.family == family]
        if family == "open" and not sees_words:  # the candidates come from the history, so it has none
            commonest = [answer for answer, _ in Counter(question.answer for question in fitted).most_common(1)]
            scores[rows] = [held_out[row].answer in commonest for row in rows]
        else:
            scores[rows] = fit_and_score(view, fitted, [held_out[row] for row in rows])
    return scores


def measure(train: Sequence[Question], held_out: Sequence[Question]) -> dict[str, dict[str, float]]:
    """`COLUMNS` by kind. Each kind gets the guesser that did best on the held-out turns, which favours guessing."""
    picture = np.array([_scores(view, train, held_out, sees_words=False) for view in FROM_PICTURE.values()])
    words = np.array([_scores(view, train, held_out, sees_words=True) for view in FROM_WORDS.values()])
    chances = np.array([(_picture_chance(question), 1 / answers_in_play(question)) for question in held_out])
    kinds = np.array([question.kind for question in held_out])
    table: dict[str, tuple[float, ...]] = {}
    for kind in (*THREADS, REPEATED_RULE):
        if (rows := kinds == kind).any():
            best = [guesses[:, rows].mean(axis=1).max() for guesses in (picture, words)]
            table[kind] = (rows.sum(), chances[rows, 0].mean(), best[0], chances[rows, 1].mean(), best[1])
    values = np.array(list(table.values()))
    table["all"] = (len(held_out), *np.average(values[:, 1:], axis=0, weights=values[:, 0]))
    return {kind: dict(zip(COLUMNS, map(float, row), strict=True)) for kind, row in table.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a build of the full suite; it needs no pictures")
    parser.add_argument("--split", default="val", choices=["val", "test"], help="scored, after fitting on train")
    args = parser.parse_args()
    if not (args.folder / "programs").is_dir():
        parser.error(f"{args.folder}: has no programs/. Give the folder that `camvr data build mtif` wrote.")
    table = measure(read_questions(args.folder, "train"), read_questions(args.folder, args.split))
    print("| Kind | Turns | Chance | Question and picture | Chance | Words seen |\n|---|---|---|---|---|---|")
    for kind, row in table.items():
        print(f"| {kind} | {row['turns']:,.0f} |", *(f"{100 * row[column]:.1f} |" for column in COLUMNS[1:]))


if __name__ == "__main__":
    main()
