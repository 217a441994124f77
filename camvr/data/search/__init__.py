"""Dialogues that look for a picture: their files, and generated sets of them."""

from camvr.data.search.boxed import build_rounds
from camvr.data.search.files import SearchDialogue, read_search_dialogues, read_search_space
from camvr.data.search.scenes import build_scenes

__all__ = ["SearchDialogue", "build_rounds", "build_scenes", "read_search_dialogues", "read_search_space"]
