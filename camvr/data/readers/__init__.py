"""Reads dialogues from the files that users have: a container gives records, and each record's shape is detected."""
