"""`[input]`: where transactions come from, and how to read them."""

import re
from datetime import UTC, datetime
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

    def __post_init__(self) -> None:
        if "" in (self.items, self.item):
            raise ValueError("input.fields.items and input.fields.item cannot be empty")
        paths = self.paths
        if paths["items"] in (paths.get("id"), paths.get("time"), paths.get("key")):
            raise ValueError("input.fields.items cannot also be the id, time or key")

    @property
    def paths(self) -> dict[str, str]:
        """Each field's path in a message: the one stated, or else its own name if no other field took it.

        A field stated as "" is not read.
        """
        paths = {}
        for level in (("item", "quantity", "price", "utility"), ("items", "id", "time", "key")):
            stated = {name: getattr(self, name) for name in level}
            for name, path in stated.items():
                if path or (path is None and (name == level[0] or name not in stated.values())):
                    paths[name] = path or name
        return paths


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
    file_format: Literal["table", "jsonl", "spmf", "baskets"] | None = None
    encoding: str = "utf-8"
    decimal_mark: Literal[".", ","] | None = None
    fields: Fields = field(default_factory=Fields)

    def __post_init__(self) -> None:
        milliseconds(self.max_future, "input.max_future")
        if len(set(self.topics)) < len(self.topics):
            raise ValueError("input.topics names a topic twice")
        try:
            "".encode(self.encoding)
        except (LookupError, ValueError):
            raise ValueError(
                f'input.encoding = "{self.encoding}" is not an encoding such as "cp1252" or "utf-16"'
            ) from None
        if self.time_format is not None:
            _check_time_format(self.time_format)

    @property
    def max_future_ms(self) -> int:
        return milliseconds(self.max_future, "input.max_future")


def _check_time_format(pattern: str) -> None:
    sample = datetime(2021, 3, 4, tzinfo=UTC)
    try:
        whole = datetime.strptime(sample.strftime(pattern), pattern).date() == sample.date()
    except (ValueError, re.error):
        whole = False
    if not whole:
        raise ValueError(
            f'input.time_format = "{pattern}" must give the year, month and day in strptime\'s codes, '
            'such as "%d/%m/%Y %H:%M"'
        )
