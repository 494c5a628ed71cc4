"""`[input]`: where transactions come from, and how to read them."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, field, structs

from mhui_stream.errors import JobError
from mhui_stream.job.cluster import expand
from mhui_stream.job.spelling import folded, tidied
from mhui_stream.job.values import Section, TopicName, milliseconds

Match = str | bool | int | float
Filter = dict[str, Match | tuple[Match, ...]]
"""For each path or column, the value or values that it may match."""

DISCOUNTS = ("discount", "discount_rate", "discount_percent")
_OF_A_LINE = ("item", "quantity", "price", "utility", "label", *DISCOUNTS, "cost", "line")
_OF_AN_ORDER = ("items", "id", "time", "key", "customer")
_ONLY_IF_STATED = (*DISCOUNTS, "cost", "line")


class Fields(Section, frozen=True):
    """Where each part of a transaction is: a dotted path in a message, a column name in a file."""

    id: str | None = None
    time: str | None = None
    key: str | None = None
    customer: str | None = None
    items: str | None = None
    item: str | None = None
    quantity: str | None = None
    price: str | None = None
    utility: str | None = None
    label: str | None = None
    discount: str | None = None
    discount_rate: str | None = None
    discount_percent: str | None = None
    cost: str | None = None
    line: str | None = None

    def __post_init__(self) -> None:
        if "" in (self.items, self.item):
            raise ValueError("input.fields.items and input.fields.item cannot be empty")
        if sum(map(bool, (self.discount, self.discount_rate, self.discount_percent))) > 1:
            raise ValueError(f"input.fields takes only one of {', '.join(DISCOUNTS)}")
        if (self.items or "items") in (self.id, self.time, self.key):
            raise ValueError("input.fields.items cannot also be the id, time or key")

    @property
    def has_discount(self) -> bool:
        return bool(self.discount or self.discount_rate or self.discount_percent)

    @property
    def given(self) -> dict[str, str]:
        """The fields that the job states, with "" for those that are not to be read."""
        return {name: path for name, path in structs.asdict(self).items() if path is not None}

    @property
    def paths(self) -> dict[str, str]:
        """Where a message that we write has each field: as stated, or under its own name if that is free."""
        paths = {}
        for level in (_OF_A_LINE, _OF_AN_ORDER):
            stated = {name: getattr(self, name) for name in level}
            for name, path in stated.items():
                is_free = name == level[0] or name not in (*stated.values(), *_ONLY_IF_STATED)
                if path or (path is None and is_free):
                    paths[name] = path or name
        return paths


class CatalogFields(Section, frozen=True):
    """The catalog's columns. One that is not stated is found by its usual names, and "" is not read."""

    item: str | None = None
    price: str | None = None
    cost: str | None = None
    weight: str | None = None
    label: str | None = None
    category: str | None = None

    def __post_init__(self) -> None:
        if self.item == "":
            raise ValueError("input.catalog_fields.item cannot be empty")


class Registry(Section, frozen=True):
    """The Schema Registry, for input that has schemas. `${NAME}` reads an environment variable."""

    url: str | None = None
    username: str | None = None
    password: str | None = None
    ca_location: str | None = None
    certificate_location: str | None = None
    key_location: str | None = None
    key_password: str | None = None

    def __post_init__(self) -> None:
        if bool(self.username) != bool(self.password):
            raise ValueError("input.registry takes both username and password, or neither")

    def __repr__(self) -> str:
        return f"Registry({self.address!r})"

    @property
    def address(self) -> str:
        """`url` without any credentials in it."""
        return re.sub(r"(^|//).*@", r"\1", self.url or "")

    def properties(self) -> dict[str, str]:
        """The settings of confluent-kafka's client."""
        given = structs.asdict(self).items()
        stated = {name: expand(value, f"input.registry.{name}") for name, value in given if value}
        tls = {f"ssl.{name.replace('_', '.')}": value for name, value in stated.items() if "_" in name}
        urls = [url.strip() for url in stated["url"].split(",")]
        if not all(url.startswith(("https://",) if tls else ("https://", "http://")) for url in urls):
            raise JobError(f"input.registry.url must start with https://{'' if tls else ' or http://'}")
        properties = {"url": ",".join(urls), **tls}
        if "username" in stated:
            properties["basic.auth.user.info"] = f"{stated['username']}:{stated['password']}"
        return properties


class Input(Section, frozen=True):
    """Where transactions come from, and how to read them."""

    topics: Annotated[tuple[TopicName, ...], Meta(min_length=1)] = ("transactions",)
    format: Literal["msgpack", "json", "avro", "json-schema", "protobuf"] = "msgpack"
    records: Literal["orders", "lines", "debezium"] = "orders"
    catalog: str | None = None
    margin: bool = False
    scale: Annotated[float, Meta(gt=0, le=1e9)] = 1
    same_id: Literal["distinct", "replace", "keep"] = "distinct"
    returns: Literal["count", "ignore"] = "count"
    names: Literal["exact", "folded"] | None = None
    decimals: Annotated[int, Meta(ge=0, le=9)] = 4
    time_unit: Literal["s", "ms", "us", "ns", "excel"] | None = None
    time_format: str | None = None
    max_future: str = "1h"
    file_format: Literal["table", "jsonl", "spmf", "baskets", "matrix"] | None = None
    sheet: str | None = None
    title_lines: Annotated[int, Meta(ge=0, le=1000)] | None = None
    bad_rows: Literal["stop", "skip"] = "stop"
    encoding: str = "utf-8"
    decimal_mark: Literal[".", ","] | None = None
    decimal_scales: dict[str, Annotated[int, Meta(ge=0, le=38)]] = field(default_factory=dict)
    fields: Fields = field(default_factory=Fields)
    catalog_fields: CatalogFields = field(default_factory=CatalogFields)
    where: Filter = field(default_factory=dict)
    unless: Filter = field(default_factory=dict)
    registry: Registry = field(default_factory=Registry)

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
        if self.format in ("avro", "json-schema", "protobuf") and not self.registry.url:
            raise ValueError(f'input.format = "{self.format}" needs input.registry.url')
        if self.margin and not (self.catalog or self.fields.cost):
            raise ValueError("input.margin needs costs: set input.fields.cost, or input.catalog")
        if self.fields.line and self.records == "orders":
            raise ValueError('input.fields.line needs input.records = "lines" or "debezium"')
        if self.decimal_scales and self.records != "debezium":
            raise ValueError('input.decimal_scales needs input.records = "debezium"')
        if self.time_format is not None:
            _check_time_format(self.time_format)

    def spelled(self, name: str) -> str:
        """An item, a store or a category as this job knows it."""
        return folded(name) if self.names == "folded" else tidied(name)

    @property
    def takes_costs(self) -> bool:
        """Whether a line's utility is its margin."""
        return self.margin or bool(self.fields.cost)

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
