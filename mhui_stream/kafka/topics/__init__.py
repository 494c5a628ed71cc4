"""A job's topics: what they must be, how a cluster differs, and how to create them or have them created."""

from mhui_stream.kafka.topics.applying import apply_topics
from mhui_stream.kafka.topics.checking import Problem, check_topics
from mhui_stream.kafka.topics.definitions import (
    changelog_topic,
    define_topics,
    group_id,
    receipts_topic,
    relay_topic,
    require_scope,
    transactional_id,
)
from mhui_stream.kafka.topics.survey import count_partitions, record_limit, require_topic

__all__ = [
    "Problem",
    "apply_topics",
    "changelog_topic",
    "check_topics",
    "count_partitions",
    "define_topics",
    "group_id",
    "receipts_topic",
    "record_limit",
    "relay_topic",
    "require_scope",
    "require_topic",
    "transactional_id",
]
