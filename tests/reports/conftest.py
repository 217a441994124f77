import pytest


@pytest.fixture(autouse=True)
def few_resamples(request, monkeypatch):
    """A comparison has hundreds of intervals. Tests of their width ask for `all_resamples`."""
    if "all_resamples" not in request.fixturenames:
        monkeypatch.setattr("camvr.metrics.intervals._RESAMPLES", 20)


@pytest.fixture
def all_resamples():
    """See `few_resamples`."""
