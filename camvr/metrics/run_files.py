"""The names of the files in an evaluation's folder."""

PREDICTIONS_FILE = "predictions.jsonl"
ITEMS_FILE = "items.jsonl"
SUBMISSION_FILE = "submission.json"
METRICS_FILE = "metrics.json"
