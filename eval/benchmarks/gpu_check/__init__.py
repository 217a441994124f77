"""Tries camvr on a GPU, at the published models' sizes. Each part's module says what it checks."""
