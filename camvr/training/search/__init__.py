"""Trains a MAQIU head from a recipe, on the trainer that dialogue models use."""

from camvr.training.search.recipe import SearchRecipe
from camvr.training.search.run import train_search

__all__ = ["SearchRecipe", "train_search"]
