import pytest

from mhui_stream.cli.main import main
from mhui_stream.kafka.topics import apply_topics
from tests.tools.support import DAILY, TOP, Outcome, write_job


@pytest.fixture
def cli(capfd, tmp_path):
    """Runs a command on a job. It captures what librdkafka writes, too."""

    def run(job, command, *words):
        capfd.readouterr()
        code = main([command, f"--job={write_job(job, tmp_path)}", *map(str, words)])
        return Outcome(code, *capfd.readouterr())

    return run


@pytest.fixture
def ready_job(new_job):
    """Builds a job whose topics exist."""

    def build(**sections):
        job = new_job(**{"window": DAILY, "mine": TOP, **sections})
        apply_topics(job)
        return job

    return build
