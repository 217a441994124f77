"""Functions of predictions. They import none of the model code."""

from camvr.metrics.matching import is_correct
from camvr.metrics.scores import METRICS, check_metrics, score

__all__ = ["METRICS", "check_metrics", "is_correct", "score"]
