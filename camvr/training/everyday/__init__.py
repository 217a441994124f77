"""Decoder training data: everyday recall with a photo in view, mixed with the stock backbone's own answers."""

from camvr.training.everyday.build import build_everyday

__all__ = ["build_everyday"]
