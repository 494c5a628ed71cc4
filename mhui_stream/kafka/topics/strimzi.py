"""A job's topics as Strimzi `KafkaTopic` resources."""

import hashlib
import re
from collections.abc import Iterable
from json import dumps as quoted

from mhui_stream.kafka.topics.definitions import Topic, durability


def kafka_topics(topics: Iterable[Topic], cluster: str, replicas: int) -> str:
    """YAML documents."""
    return "---\n".join(_resource(topic, cluster, replicas) for topic in topics)


def _resource(topic: Topic, cluster: str, replicas: int) -> str:
    lines = [
        f"# {topic.role}",
        "apiVersion: kafka.strimzi.io/v1",
        "kind: KafkaTopic",
        "metadata:",
        f"  name: {quoted(_resource_name(topic.name))}",
        "  labels:",
        f"    strimzi.io/cluster: {quoted(cluster)}",
        "spec:",
        f"  topicName: {quoted(topic.name)}",
        f"  partitions: {topic.partitions}",
        f"  replicas: {replicas}",
        "  config:",
        *(f"    {name}: {quoted(value)}" for name, value in {**topic.config, **durability(replicas)}.items()),
    ]
    return "".join(f"{line}\n" for line in lines)


def _resource_name(topic: str) -> str:
    """Kubernetes allows fewer names than Kafka does; a digest keeps those that we simplify apart."""
    name = re.sub("[^a-z0-9]+", "-", topic.lower())[:200].strip("-")
    return name if name == topic else f"{name or 'topic'}-{hashlib.sha256(topic.encode()).hexdigest()[:8]}"
