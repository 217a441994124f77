"""The decoder-free stage of a memory of spans, in which it learns what to keep, what to recall and where to look."""
