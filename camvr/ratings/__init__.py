"""The human evaluation kit: a blind page for raters, and the merging of their files."""

from camvr.ratings.merge import merge_ratings
from camvr.ratings.study import write_study

__all__ = ["merge_ratings", "write_study"]
