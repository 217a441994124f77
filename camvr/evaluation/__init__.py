"""Runs a model over dialogues, and reports on it."""

from camvr.evaluation.context import Context
from camvr.evaluation.predict import predict, predict_turns
from camvr.evaluation.run import evaluate
from camvr.evaluation.settings import EvalSettings

__all__ = ["Context", "EvalSettings", "evaluate", "predict", "predict_turns"]
