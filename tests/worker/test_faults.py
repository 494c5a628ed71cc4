"""The quick set: each kind of fault once, shared among the scopes. scripts/faults has the long run."""

from scripts.faults.injections import BROKER_FAULTS, FAULTS
from scripts.faults.rounds import JOBS, run_round


def test_faults_lose_nothing_and_repeat_nothing(broker, tmp_path):
    plans = [(scope, list(FAULTS.items())[share :: len(JOBS)]) for share, scope in enumerate(JOBS)]
    audits = run_round(broker, tmp_path, plans, BROKER_FAULTS.items(), seed=1, rate=500, tell=print)
    for found in audits:
        assert found.finals > 10
        assert min(found.tombstones, found.dead_letters) > 0
    assert any(found.repeats for found in audits)
