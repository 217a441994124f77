"""The basic suite: short dialogues with one-word values, small enough to learn on a CPU."""
