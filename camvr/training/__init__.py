"""The warm-up, then fine-tuning on transformers' Trainer."""

from camvr.training.recipe import Recipe
from camvr.training.run import train

__all__ = ["Recipe", "train"]
