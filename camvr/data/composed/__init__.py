"""Queries of a reference picture and a change: the published benchmarks, users' own, and rendered edits."""
