"""camvr beside its peers. docs/results.md has the method and the figures."""
