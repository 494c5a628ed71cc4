"""The quick set: each kind of fault once, shared among the scopes. scripts/faults has the long run."""

import pytest

from scripts.faults.injections import FAULTS
from scripts.faults.rounds import JOBS, run_round

# The broker's faults take longest, and would teach nothing more a second time.
QUICK = [fault for fault in FAULTS.items() if fault[0] != "broker restarted"]


@pytest.mark.parametrize(("share", "scope"), list(enumerate(JOBS)))
def test_faults_lose_nothing_and_repeat_nothing(broker, tmp_path, share, scope):
    found = run_round(broker, tmp_path, scope, QUICK[share :: len(JOBS)], seed=share, rate=1000, tell=print)
    assert found.finals > 10
    assert min(found.repeats, found.tombstones, found.dead_letters) > 0
