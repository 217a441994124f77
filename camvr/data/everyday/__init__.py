"""Endless everyday chat, in which the user states facts and later asks for them."""

from camvr.data.everyday.sampling import sample_dialogue

__all__ = ["sample_dialogue"]
