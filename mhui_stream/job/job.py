"""The whole job: its sections, and the rules that span them."""

from typing import Annotated

from msgspec import Meta, field, structs

from mhui_stream.job.cluster import KafkaProperties, Topics
from mhui_stream.job.input import Input
from mhui_stream.job.mine import Mining
from mhui_stream.job.output import Output
from mhui_stream.job.values import Section, milliseconds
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
        self._respell_items()
        check_method(self.conditions, self.wsfi)
        for key, value in (("mine.recent", self.mine.recent), ("output.partners", self.output.partners)):
            if value and not self.conditions.bundles:
                raise ValueError(f"{key} applies only to bundles; remove it, or what rules them out")
        if self.mine.recent is not None:
            self._check_recent(self.mine.recent)
        topics = [*self.input.topics, self.output.topic, self.dead_letter_topic]
        if len(set(topics)) < len(topics):
            raise ValueError("input.topics, output.topic and output.dead_letters must be different topics")

    def _respell_items(self) -> None:
        """Those that `mine` names must be spelled as the sales' will be."""
        include, exclude = (
            tuple(self.input.spelled(item) if isinstance(item, str) else item for item in items)
            for items in (self.mine.include, self.mine.exclude)
        )
        if include or exclude:
            structs.force_setattr(self, "mine", structs.replace(self.mine, include=include, exclude=exclude))

    def _check_recent(self, recent: int | str) -> None:
        window = self.window
        if window.size is None:
            raise ValueError("mine.recent is a part of the window, so it needs window.size")
        if isinstance(recent, str) != window.by_time:
            kind = 'a duration, such as "7d"' if window.by_time else "a number of transactions"
            raise ValueError(f"mine.recent must be {kind}, as window.size is")
        length = milliseconds(recent, "mine.recent") if isinstance(recent, str) else recent
        if not 0 < length < window.length:
            raise ValueError("mine.recent must be more than zero and less than window.size")
        if window.by_time and length % window.step:
            raise ValueError(
                f'mine.recent = "{recent}" must be a multiple of window.slide = "{window.slide}"'
            )

    def __repr__(self) -> str:
        # `kafka` may hold passwords, and a job's repr ends up in logs and tracebacks.
        shown = (f"{name}={value!r}" for name, value in structs.asdict(self).items() if name != "kafka")
        return f"Job({', '.join(shown)})"

    @property
    def conditions(self) -> Mining:
        """The conditions in force: those of `mine`, with the defaults if it asks no question."""
        return self.mine if self.wsfi.equations else self.mine.with_defaults()

    @property
    def recent_span(self) -> int:
        """How many of the window's newest units or transactions are its recent part."""
        recent, unit = self.mine.recent, self.window.step if self.window.by_time else 1
        if recent is None:
            return -(-(self.window.length // unit) // 4)
        return milliseconds(recent, "mine.recent") // unit if isinstance(recent, str) else recent

    def describe_conditions(self) -> str:
        return ", ".join([*self.conditions.stated(), *(f"wsfi.{each}" for each in self.wsfi.stated())])

    @property
    def dead_letter_topic(self) -> str:
        return self.output.dead_letters or f"{self.name}-dead-letters"
