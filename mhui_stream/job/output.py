"""`[output]`: where results go, and how often."""

from typing import Annotated, Literal

from msgspec import Meta

from mhui_stream.job.values import Section, TopicName, milliseconds


class Output(Section, frozen=True):
    """Where results go, and how often."""

    topic: TopicName = "itemsets"
    format: Literal["msgpack", "json"] = "msgpack"
    emit: Literal["every", "changes"] = "every"
    preview: str = "10s"
    partners: Annotated[int, Meta(ge=0, le=100)] = 0
    dead_letters: TopicName | None = None

    def __post_init__(self) -> None:
        if self.preview_ms == 0:
            raise ValueError('output.preview must be more than zero, or "off"')
        if self.partners and self.emit == "changes":
            raise ValueError('output.partners needs emit = "every": partners change while the list does not')

    @property
    def preview_ms(self) -> int | None:
        """How often open windows are published; None for never."""
        return None if self.preview == "off" else milliseconds(self.preview, "output.preview")
