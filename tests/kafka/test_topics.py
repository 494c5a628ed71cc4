import re
import signal
import time

import pytest
import yaml
from confluent_kafka.admin import ConfigResource, NewPartitions, NewTopic

from mhui_stream.errors import JobError
from mhui_stream.job import build_job
from mhui_stream.kafka.connection import connect
from mhui_stream.kafka.topics import (
    changelog_topic,
    check_topics,
    count_partitions,
    define_topics,
    definitions,
    relay_topic,
)
from scripts.faults.cluster import LocalCluster
from tests.kafka.support import DAILY, eventually

GLOBAL = DAILY | {"scope": "global"}
DURABLE = {"min.insync.replicas": "2", "unclean.leader.election.enable": "false"}


def create(admin, name, partitions=1, replicas=1, **config):
    config = {key.replace("_", "."): value for key, value in config.items()}
    admin.create_topics([NewTopic(name, partitions, replicas, config=config)])[name].result()
    eventually(lambda: count_partitions(admin, name))


def configuration(admin, name):
    [answer] = admin.describe_configs([ConfigResource("topic", name)]).values()
    return {key: entry.value for key, entry in answer.result().items()}


def test_apply_creates_what_check_misses_and_then_has_nothing_to_do(cli, new_job):
    job = new_job(window=GLOBAL, topics={"partitions": 3})
    before = cli(job, "topics", "check")
    assert (before.code, before.err.count("does not exist")) == (1, 6)
    assert cli(job, "topics", "apply").code == 0
    admin, changelog = connect(job), changelog_topic(job, job.input.topics[0])
    assert [count_partitions(admin, name) for name in (changelog, relay_topic(job))] == [3, 1]
    assert configuration(admin, changelog)["cleanup.policy"] == "compact"
    assert cli(job, "topics", "apply").err == f"The topics are as job {job.name} needs them.\n"


def test_an_existing_input_is_left_alone_and_its_changelog_follows_it(cli, new_job):
    job = new_job(window=GLOBAL, topics={"partitions": 9})
    admin, [topic] = connect(job), job.input.topics
    create(admin, topic, 2, cleanup_policy="compact", max_message_bytes="3000000")
    before = configuration(admin, topic)
    assert cli(job, "topics", "apply").code == 0
    assert (count_partitions(admin, topic), configuration(admin, topic)) == (2, before)
    assert int(configuration(admin, job.dead_letter_topic)["max.message.bytes"]) > 3_000_000

    admin.create_partitions([NewPartitions(topic, 5)])[topic].result()
    assert [problem.kind for problem in eventually(lambda: check_topics(job))] == ["too few partitions"]
    assert cli(job, "topics", "apply").code == 0
    assert count_partitions(admin, changelog_topic(job, topic)) == 5


def test_apply_mends_its_own_topics_and_only_reports_the_users(cli, new_job):
    job = new_job(window=DAILY)
    admin, changelog = connect(job), changelog_topic(job, job.input.topics[0])
    create(admin, changelog, 2, cleanup_policy="compact,delete", max_message_bytes="1000")
    create(admin, job.output.topic, cleanup_policy="compact")
    outcome = cli(job, "topics", "apply")
    assert outcome.code == 1 and "compaction would drop records" in outcome.err
    left = [(problem.topic, problem.kind) for problem in check_topics(job)]
    assert left == [(job.output.topic, "config"), (changelog, "too many partitions")]


def test_a_relay_that_expires_is_a_warning_until_apply_mends_it(cli, new_job):
    job = new_job(window=GLOBAL)
    admin, relay = connect(job), relay_topic(job)
    create(admin, relay, retention_ms="86400000", retention_bytes="1000000000")
    assert "Warning: topic " + relay + " has retention.ms=86400000" in cli(job, "topics", "check").err
    assert relay not in [problem.topic for problem in check_topics(job)]
    assert cli(job, "topics", "apply").code == 0
    assert configuration(admin, relay).items() >= {("retention.ms", "-1"), ("retention.bytes", "-1")}
    assert check_topics(job, least="note") == []


def test_a_setting_that_the_cluster_refuses_is_left_out(cli, new_job, monkeypatch):
    monkeypatch.setattr(definitions, "HOUR", -1)  # makes a segment.ms that no broker takes
    job = new_job(window=GLOBAL)
    outcome = cli(job, "topics", "apply")
    assert outcome.code == 0 and "the cluster refused segment.ms\n" in outcome.err
    kept = configuration(connect(job), relay_topic(job))
    assert (kept["retention.ms"], kept["segment.bytes"]) == ("-1", str(64 << 20))


def test_more_replicas_than_brokers_are_refused(cli, new_job):
    outcome = cli(new_job(window=DAILY, topics={"replication_factor": 32}), "topics", "apply")
    assert outcome.code == 1 and "too few brokers" in outcome.err


@pytest.mark.slow
def test_brokers_that_are_down_still_count(cli):
    lax = {"min.insync.replicas": 1, "unclean.leader.election.enable": "true"}
    quick = {"broker.session.timeout.ms": 3000, "broker.heartbeat.interval.ms": 500}
    with LocalCluster(3, lax | quick, voters=1) as cluster:

        def job_named(name, **topics):
            kafka = {"bootstrap.servers": cluster.address}
            output = {"topic": f"{name}-out"}
            return build_job(
                {"name": name, "kafka": kafka, "window": GLOBAL, "output": output, "topics": topics}
            )

        old, admin = job_named("old"), connect(job_named("old"))
        create(admin, old.output.topic, replicas=3)
        assert cli(job_named("old", replication_factor=1), "topics", "apply").code == 0

        cluster.nodes[3].send(signal.SIGSTOP)
        started = time.monotonic()
        assert check_topics(old, admin) == []  # weaker than it should be, but a worker goes on
        assert time.monotonic() - started < 20
        for number in (2, 3):
            cluster.nodes[number].stop(signal.SIGKILL)
        assert check_topics(old) == []  # while Kafka still lists them
        eventually(lambda: len(connect(old).list_topics(timeout=10).brokers) == 1)

        refusal = cli(old, "topics", "check")
        assert refusal.code == 1 and "old-relay has 1 replica and needs 3" in refusal.err
        assert "old-out has min.insync.replicas=1 and needs 2" in refusal.err
        assert "old-out has unclean.leader.election.enable=true" in refusal.err
        assert "transaction log) needs 3 brokers, and 1 can be seen" in refusal.err

        assert cli(job_named("new"), "topics", "apply").code == 0
        admin = connect(old)
        for name, topic in admin.list_topics(timeout=10).topics.items():
            if name.startswith("new-"):
                assert len(topic.partitions[0].replicas) == 3
                assert configuration(admin, name).items() >= DURABLE.items()
        assert count_partitions(admin, "new-relay")


def test_several_partitions_need_a_scope_before_anything_is_created(cli, new_job):
    job = new_job(window=DAILY, topics={"partitions": 6})
    outcome = cli(job, "topics", "apply")
    assert outcome.code == 2
    assert all(f'scope = "{scope}"' in outcome.err for scope in ("global", "key", "partition"))
    assert not count_partitions(connect(job), job.input.topics[0])


def test_an_input_named_like_one_of_the_jobs_own_topics_is_refused():
    with pytest.raises(JobError, match="clashes"):
        define_topics(build_job({"name": "a", "input": {"topics": ["a-relay"]}, "window": GLOBAL}), {})


def test_export_gives_strimzi_every_topic_but_the_input(cli):
    inputs = {"topics": ["Sales_EU", "sales.eu"]}
    job = build_job({"name": "on", "input": inputs, "window": GLOBAL, "topics": {"partitions": 4}})
    resources = list(yaml.safe_load_all(cli(job, "topics", "export", "--cluster=main").out))
    exported = {
        each["spec"]["topicName"]: (each["spec"]["partitions"], each["spec"]["config"]) for each in resources
    }
    defined = [topic for topic in define_topics(job, {}) if topic.role != "input"]
    assert exported == {topic.name: (topic.partitions, topic.config | DURABLE) for topic in defined}
    assert {each["spec"]["replicas"] for each in resources} == {3}
    names = {each["metadata"]["name"] for each in resources}
    assert len(names) == len(resources) and all(re.fullmatch("[a-z0-9][a-z0-9-]*", name) for name in names)
    assert {(each["apiVersion"], each["metadata"]["labels"]["strimzi.io/cluster"]) for each in resources} == {
        ("kafka.strimzi.io/v1", "main")
    }
