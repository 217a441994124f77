"""Functions of predictions. They import none of the model code."""

from camvr.metrics.accuracy import is_correct
from camvr.metrics.measured import MetricOptions
from camvr.metrics.scores import DEFAULT_METRICS, METRICS, check_metrics, score

__all__ = ["DEFAULT_METRICS", "METRICS", "MetricOptions", "check_metrics", "is_correct", "score"]
