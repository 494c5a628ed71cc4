"""JSON Schemas for what users write and read, generated from the types."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from mhui_stream.job import Job
from mhui_stream.results.message import ResultMessage

Item = Annotated[str, Meta(min_length=1)] | int
Amount = float | Annotated[str, Meta(pattern=r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")] | None


class Line(Struct):
    """One line. Its utility is `utility`, or else `quantity` times `price` (by default the catalog's)."""

    item: Item
    quantity: Amount = 1
    price: Amount = None
    utility: Amount = None
    label: str | None = None


class Transaction(Struct):
    """One basket, with the field names that need no mapping. Other fields are ignored."""

    items: list[Line | Item]
    id: str | int | None = None
    time: Annotated[float | str | None, Meta(description="Epoch milliseconds or ISO 8601.")] = None
    customer: Annotated[str | int | None, Meta(description="Who bought; kept only as a digest.")] = None


_TYPES = {"transaction": Transaction, "result": ResultMessage, "job": Job}


def json_schema(name: str) -> dict[str, Any]:
    """The schema of `transaction`, `result` or `job`."""
    schema = msgspec.json.schema(_TYPES[name])
    if name == "job":
        _allow_short_forms(schema["$defs"])
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _allow_short_forms(sections: dict[str, Any]) -> None:
    """A job file may give one value for a list of it, and leave `bootstrap.servers` unquoted."""
    for section in sections.values():
        for key, rule in section.get("properties", {}).items():
            if key == "kafka":
                del rule["additionalProperties"]
            elif rule.get("type") == "array":
                rule["type"] = ["array", "string"]
