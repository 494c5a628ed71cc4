"""What is done with a partition's records: mine them, relay them, or merge what was relayed and mine that.

Each stage turns a fetch into parts of a checkpoint. None of them commits anything.
"""

from typing import Any

from mhui_stream.job import Job
from mhui_stream.kafka.topics import relay_topic
from mhui_stream.kafka.worker.stages.base import Stage
from mhui_stream.kafka.worker.stages.merging import MergeStage
from mhui_stream.kafka.worker.stages.mining import MiningStage
from mhui_stream.kafka.worker.stages.relaying import RelayStage

__all__ = ["Stage", "outlet_topics", "stage_for"]


def stage_for(job: Job, topic: str) -> type[Stage[Any]]:
    if job.window.scope != "global":
        return MiningStage
    return MergeStage if topic == relay_topic(job) else RelayStage


def outlet_topics(job: Job, topic: str) -> list[str]:
    """Where the stage of a consumed topic writes, apart from its changelog."""
    return [
        relay_topic(job) if stage_for(job, topic) is RelayStage else job.output.topic,
        job.dead_letter_topic,
    ]
