"""Measures how far MTIF's dependent turns can be guessed. Run it as `python -m eval.benchmarks.mtif_shortcuts DIR`."""

import argparse
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from camvr.data.mtif.full.language.phrasing import spellings
from camvr.data.mtif.full.language.vocabulary import RIVALS
from camvr.data.mtif.full.scenes import Item
from camvr.data.mtif.full.threads import THREADS
from eval.benchmarks.mtif_guessers import FROM_PICTURE, FROM_WORDS, Question, Record, View, fit_and_score

COLUMNS = ("turns", "picture chance", "picture guess", "words chance", "words guess")
REPEATED_RULE = "rule, obeyed before"  # so its word stands in an earlier answer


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
