"""Generated sales on a real topic, mined by the classic methods in `replay` and in a worker."""

import pytest

from mhui_stream.cli.main import main
from mhui_stream.kafka.topics import apply_topics
from tests.kafka.support import Outcome, worker, write_job
from tests.mining.classic.examples import METHODS

WINDOW = {"size": "3m", "slide": "1m", "grace": "0s"}
MINE = {"measure": "weighted_support", "min_share": 0.004}


@pytest.fixture
def run(capfd, tmp_path):
    def command(job, name, *words):
        code = main([name, f"--job={write_job(job, tmp_path)}", *words])
        outcome = Outcome(code, *capfd.readouterr())
        assert code == 0, outcome.err
        return outcome

    return command


@pytest.fixture
def stocked_job(new_job, run, tmp_path):
    """A job whose topic has five minutes of sales, of which four have closed."""

    def build(**sections):
        catalog = str(tmp_path / "products.csv")
        job = new_job(input={"catalog": catalog}, window=WINDOW, **sections)
        apply_topics(job)
        assert (
            "Sent 300 transactions"
            in run(job, "generate", "T4I3D300N40", "--to-topic", "--catalog", catalog).err
        )
        return job

    return build


def itemsets(outcome):
    return [result["itemsets"] for result in outcome.finals]


def test_replay_gives_the_same_by_every_method(stocked_job, run):
    job = stocked_job(mine=MINE)
    expected = itemsets(run(job, "replay"))
    assert len(expected) == 4 and all(expected)
    for method in METHODS:
        assert itemsets(run(job, "replay", f"--set=mine.algorithm={method}")) == expected


@pytest.mark.parametrize(("method", "wsfi"), [("thui", {}), ("wsfi", {"epsilon_ratio": 0.8, "latent": True})])
def test_a_restarted_worker_publishes_what_replay_gives(method, wsfi, stocked_job, run, tmp_path):
    job = stocked_job(mine=MINE | {"algorithm": method}, wsfi=wsfi)
    with worker(job, tmp_path) as process:
        process.wait_for_finals(job, 4)
    run(job, "generate", "T4I3D240N40", "--to-topic", "--seed=2", "--start=2024-01-01T00:05:00")
    with worker(job, tmp_path) as process:
        process.wait_for_finals(job, 8)
    published, replayed = run(job, "tail", "--from-start", "--until-end"), run(job, "replay")
    assert itemsets(published) == itemsets(replayed)
    assert [result.get("latent") for result in published.finals] == [
        each.get("latent") for each in replayed.finals
    ]
    assert all(
        result["candidates"]["pairs"] and bool(result.get("latent")) == bool(wsfi)
        for result in published.finals
    )
