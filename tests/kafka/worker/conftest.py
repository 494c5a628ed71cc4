from contextlib import ExitStack

import pytest

from mhui_stream.demo.local_broker import LocalBroker
from scripts.faults.rig import BROKER_PROPERTIES, Rig

SMALL_JOB = {
    "window.size": "4s",
    "window.slide": "1s",
    "window.grace": "0s",
    "mine.top_k": 5,
    "mine.max_length": 2,
}


@pytest.fixture(scope="session")
def broker():
    """One of our own, since these tests stop it."""
    with LocalBroker(BROKER_PROPERTIES) as running:
        yield running


@pytest.fixture
def new_rig(broker, tmp_path):
    with ExitStack() as stack:
        yield lambda settings={}: stack.enter_context(Rig(broker, tmp_path, SMALL_JOB | settings))


@pytest.fixture
def rig(new_rig):
    return new_rig()
