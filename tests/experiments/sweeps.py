"""Small sweep files, and ways to look into what they leave."""

from dataclasses import replace

import yaml

from camvr.data import read_predictions, write_predictions
from camvr.metrics.scores import item_rows, measure, summarize_all
from camvr.plumbing.files import read_json, write_json, write_json_lines
from tests.helpers import ROOT

SHIPPED = ROOT / "recipes" / "sweeps"
TRAIN = {"train_data": "mtif/train.jsonl", "val_data": None, "max_steps": 2, "save_steps": 1}
TEST = {"data": "mtif/val.jsonl", "metrics": ["acc"], "max_new_tokens": 2, "batch_size": 1}
ACC = {"name": "Acc", "test": "mtif", "metric": "acc"}
STOCK = {"name": "Stock", "model": "tiny:llava"}


def write_sweep(folder, name="mine", **changes):
    values = {
        "recipe": "recipes/configs/smoke.yaml",
        "train": TRAIN,
        "tests": {"mtif": TEST},
        "rows": [{"name": "Ours"}],
        "columns": [ACC],
    }
    path = folder / f"{name}.yaml"
    path.write_text(yaml.safe_dump(values | changes, sort_keys=False))
    return path


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def answer_instead(evaluation, is_right):
    """Rewrite a finished evaluation as if the model knew the turns that `is_right` picks: a random one scores 0."""
    rows = [
        replace(row, prediction=row.references[0] if is_right(row) else "zebra")
        for row in read_predictions(evaluation / "predictions.jsonl")
    ]
    measured = measure(rows, ["acc", "ifsr"])
    write_predictions(evaluation / "predictions.jsonl", rows)
    write_json_lines(evaluation / "items.jsonl", item_rows(rows, measured))
    write_json(evaluation / "metrics.json", read_json(evaluation / "metrics.json") | summarize_all(rows, measured))
