"""Guessers that answer MTIF's dependent turns without following the dialogue. Each is a fitted softmax model."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from camvr.data.mtif.full.scenes import Item, lies, outermost
from camvr.data.mtif.full.world import matches

Record = dict[str, Any]
Features = list[str]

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
