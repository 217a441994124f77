"""Queries of a reference picture and a change: the published benchmarks, and users' own.

Each reader has `read(annotations)`, which is enough for scoring, and `with_pictures(split, images)`.
The last, `custom`, is also told which files the gallery has.
"""

from camvr.data.formats.composed import circo, cirr, custom, fashioniq, genecis
from camvr.data.formats.composed.records import Picture, Query, Split

READERS = {"circo": circo, "cirr": cirr, "fashioniq": fashioniq, "genecis": genecis, "custom": custom}

__all__ = ["READERS", "Picture", "Query", "Split"]
