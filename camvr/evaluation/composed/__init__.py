"""Runs composed search, and its baselines, over a benchmark."""

from camvr.evaluation.composed.run import evaluate_composed
from camvr.evaluation.composed.settings import ComposedSettings

__all__ = ["ComposedSettings", "evaluate_composed"]
