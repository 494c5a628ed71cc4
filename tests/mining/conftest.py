import pytest

from mhui_stream.mining import small


@pytest.fixture(autouse=True)
def full_search(request, monkeypatch):
    """Windows that the oracle can check are small, and would otherwise never reach the full search."""
    if request.path.name != "test_small.py":
        monkeypatch.setattr(small, "MOST_BASKETS", -1)


@pytest.fixture
def spy(monkeypatch):
    """Wraps a function, and gives the list of each call's (arguments, outcome)."""

    def wrap(owner, name):
        calls, function = [], getattr(owner, name)

        def wrapper(*arguments):
            calls.append((arguments, function(*arguments)))
            return calls[-1][1]

        monkeypatch.setattr(owner, name, wrapper)
        return calls

    return wrap
