"""`[input]`: where transactions come from, and how to read them."""

from typing import Annotated, Literal

from msgspec import Meta, field

from mhui_stream.job.values import Section, TopicName, milliseconds


class Fields(Section, frozen=True):
    """Where each part of a transaction is: a dotted path in a message, a column name in a file."""

    id: str | None = None
    time: str | None = None
    key: str | None = None
    items: str | None = None
    item: str | None = None
    quantity: str | None = None
    price: str | None = None
    utility: str | None = None


class Input(Section, frozen=True):
    """Where transactions come from, and how to read them."""

    topics: Annotated[tuple[TopicName, ...], Meta(min_length=1)] = ("transactions",)
    format: Literal["msgpack", "json"] = "msgpack"
    catalog: str | None = None
    same_id: Literal["distinct", "replace", "keep"] = "distinct"
    returns: Literal["count", "ignore"] = "count"
    decimals: Annotated[int, Meta(ge=0, le=9)] = 4
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    time_format: str | None = None
    max_future: str = "1h"
    fields: Fields = field(default_factory=Fields)

    def __post_init__(self) -> None:
        milliseconds(self.max_future, "input.max_future")
        if len(set(self.topics)) < len(self.topics):
            raise ValueError("input.topics names a topic twice")

    @property
    def max_future_ms(self) -> int:
        return milliseconds(self.max_future, "input.max_future")
