"""Fine-tuning from a recipe, on transformers' Trainer, in one process or many."""

from camvr.training.dry_run import dry_run
from camvr.training.recipe import Recipe
from camvr.training.run import train

__all__ = ["Recipe", "dry_run", "train"]
