import re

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
    relay_topic,
)
from tests.kafka.support import DAILY, eventually

GLOBAL = DAILY | {"scope": "global"}


def create(admin, name, partitions=1, **config):
    config = {key.replace("_", "."): value for key, value in config.items()}
    admin.create_topics([NewTopic(name, partitions, config=config)])[name].result()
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
    assert exported == {topic.name: (topic.partitions, topic.config) for topic in defined}
    names = {each["metadata"]["name"] for each in resources}
    assert len(names) == len(resources) and all(re.fullmatch("[a-z0-9][a-z0-9-]*", name) for name in names)
    assert {(each["apiVersion"], each["metadata"]["labels"]["strimzi.io/cluster"]) for each in resources} == {
        ("kafka.strimzi.io/v1", "main")
    }
