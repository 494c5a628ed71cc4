import pytest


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
