"""The full suite: dialogues that come from a program run on scene graphs."""
