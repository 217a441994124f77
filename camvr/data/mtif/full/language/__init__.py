"""The words of the full suite."""
