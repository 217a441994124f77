"""Reads dialogues from the files that users have: a container gives records, and each record's shape is detected."""

from camvr.data.readers.scan import Entry, read_dialogues, scan_dialogues

__all__ = ["Entry", "read_dialogues", "scan_dialogues"]
