"""The whole job: its sections, and the rules that span them."""

from typing import Annotated

from msgspec import Meta, field, structs

from mhui_stream.job.cluster import KafkaProperties, Topics
from mhui_stream.job.input import Input
from mhui_stream.job.mine import Mining
from mhui_stream.job.output import Output
from mhui_stream.job.values import Section
from mhui_stream.job.window import Windowing
from mhui_stream.job.wsfi import Wsfi, check_method


class Job(Section, frozen=True):
    """What to read, how to window it, what to mine and where to publish it."""

    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")] = "mhui-stream"
    kafka: KafkaProperties = field(default_factory=dict)
    topics: Topics = field(default_factory=Topics)
    input: Input = field(default_factory=Input)
    window: Windowing = field(default_factory=Windowing)
    mine: Mining = field(default_factory=Mining)
    wsfi: Wsfi = field(default_factory=Wsfi)
    output: Output = field(default_factory=Output)

    def __post_init__(self) -> None:
        check_method(self.conditions, self.wsfi)
        topics = [*self.input.topics, self.output.topic, self.dead_letter_topic]
        if len(set(topics)) < len(topics):
            raise ValueError("input.topics, output.topic and output.dead_letters must be different topics")

    def __repr__(self) -> str:
        # `kafka` may hold passwords, and a job's repr ends up in logs and tracebacks.
        shown = (f"{name}={value!r}" for name, value in structs.asdict(self).items() if name != "kafka")
        return f"Job({', '.join(shown)})"

    @property
    def conditions(self) -> Mining:
        """The conditions in force: those of `mine`, with the defaults if it sets no bar."""
        return self.mine if self.wsfi.sets_threshold else self.mine.with_defaults()

    def describe_conditions(self) -> str:
        return ", ".join([*self.conditions.stated(), *(f"wsfi.{each}" for each in self.wsfi.stated())])

    @property
    def dead_letter_topic(self) -> str:
        return self.output.dead_letters or f"{self.name}-dead-letters"
