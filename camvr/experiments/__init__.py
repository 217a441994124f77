"""Sweeps: trainings and evaluations that resume, share what they have in common, and end in one table."""

from camvr.experiments.results import format_results
from camvr.experiments.run import check_sweep, run_sweep
from camvr.experiments.sweep import Sweep

__all__ = ["Sweep", "check_sweep", "format_results", "run_sweep"]
