"""Scores search by conversation round by round: trained heads, and the baselines beside them."""

from camvr.evaluation.search.run import evaluate_search
from camvr.evaluation.search.settings import SearchEvalSettings

__all__ = ["SearchEvalSettings", "evaluate_search"]
