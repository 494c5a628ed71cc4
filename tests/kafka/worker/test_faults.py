"""The quick set: each kind of fault once, shared among the scopes. scripts/faults has the long run."""

from scripts.faults.audit import audit
from scripts.faults.child import LOST
from scripts.faults.injections import FAULTS, OUTAGES
from scripts.faults.rig import wait_for
from scripts.faults.rounds import JOBS, LINE_JOBS, run_round
from tests.kafka.worker.helpers import finals, sale, send


def test_faults_lose_nothing_and_repeat_nothing(broker, tmp_path):
    plans = [(scope, list(FAULTS.items())[share :: len(JOBS)]) for share, scope in enumerate(JOBS)]
    audits, _ = run_round(broker, tmp_path, plans, OUTAGES.items(), seed=1, rate=500, tell=print)
    for found in audits:
        assert found.finals > 10
        assert min(found.tombstones, found.dead_letters) > 0
    assert any(found.repeats for found in audits)


def test_nor_do_they_with_a_record_for_each_line(broker, tmp_path):
    faults = list(FAULTS.items())
    plans = [(name, faults[share::4]) for share, name in enumerate(LINE_JOBS)]
    audits, _ = run_round(broker, tmp_path, plans, [], seed=1, rate=500, tell=print)
    assert all(found.finals > 3 and found.accepted > 10 * found.dead_letters for found in audits)


def test_a_commit_that_the_broker_acknowledged_and_then_lost_is_made_again(new_rig):
    rig = new_rig({"output.preview": "off"})
    worker = rig.add_worker()
    send(rig, map(sale, range(4)))
    finals(rig, 3)
    worker.arm(LOST, 0)
    send(rig, map(sale, range(4, 7)))
    wait_for(lambda: not worker.trap[0], "the commit to be lost")
    send(rig, map(sale, range(7, 10)))
    assert audit(rig).finals == 9
