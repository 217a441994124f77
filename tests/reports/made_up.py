"""Runs that no model made, and a reader for pages."""

from dataclasses import replace
from html.parser import HTMLParser

from camvr.data import Prediction, write_predictions
from camvr.metrics.scores import item_rows, measure, summarize_all
from camvr.plumbing.files import write_json, write_json_lines

MARKUP = '"></script><script>alert(1)</script><img src=x>{{ 7 * 7 }}'
SETTINGS = {"model": "some/model", "data_digest": "abc123", "history": "self", "decoding": "greedy, at most 8 tokens"}


def answered(*dialogues, **fields):
    """A string for each dialogue, with 1 for a right answer and 0 for a wrong one. Later turns need the first."""
    rows = [
        Prediction(
            dialogue_id=f"d{index}",
            turn=turn,
            question=f"Question {turn} of dialogue {index}?",
            prediction="red" if mark == "1" else "blue",
            references=["red"],
            depends_on=[1] * (turn > 1),
            kind="later" if turn > 1 else "opening",
        )
        for index, marks in enumerate(dialogues)
        for turn, mark in enumerate(marks, start=1)
    ]
    return [replace(row, **fields) for row in rows]


def predictions_file(path, rows):
    write_predictions(path, rows)
    return path


def evaluation(folder, rows, *, measured=None, buckets="1,2-3,4+", official=None, **settings):
    measured = measured or measure(rows, ["acc"])
    scores = summarize_all(rows, measured, buckets)
    write_predictions(folder / "predictions.jsonl", rows)
    write_json_lines(folder / "items.jsonl", item_rows(rows, measured))
    metrics = {name: {"all": {"value": v, "low": v, "high": v, "n": 9}} for name, v in (official or {}).items()}
    write_json(folder / "metrics.json", scores | {"metrics": metrics | scores["metrics"], "run": SETTINGS | settings})
    return folder


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts += [data.strip()] if data.strip() else []

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]
