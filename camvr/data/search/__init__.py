"""Dialogues that look for a picture: their files, and a generated set of them."""

from camvr.data.search.files import SearchDialogue, read_search_dialogues, read_search_space
from camvr.data.search.scenes import build_scenes

__all__ = ["SearchDialogue", "build_scenes", "read_search_dialogues", "read_search_space"]
